"""English: its rules, its dictionary and its ARPAbet phones."""
