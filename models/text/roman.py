"""The form and the value of a Roman numeral."""

from itertools import pairwise

_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
NUMERAL = r"(?=[IVXLCDM])M{0,3}(?:CM|CD|D?C{0,3})(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})"


def value_of(numeral: str) -> int:
    values = [_VALUES[letter] for letter in numeral]
    return sum(-now if now < following else now for now, following in pairwise([*values, 0]))
