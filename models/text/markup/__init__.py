"""Takes tags and escapes out of a text before its words are read, and keeps its offsets."""
