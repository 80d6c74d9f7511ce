"""What the languages that are defined by data share: German, French, Spanish and the others."""
