"""Italian: its facts, the words that its dictionary gets wrong, and its grammar."""
