"""From long or unlabelled recordings to a corpus of clips with their texts."""
