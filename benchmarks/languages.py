"""Accuracy and cost of the languages that are defined by data."""

import argparse
from pathlib import Path

from benchmarks.front_end import HOSTILE_UNITS, cpu_ms, spoken_words
from melserve.models.text.european.facts import data_file
from melserve.models.text.tables import read_rows
from tests.models.text.european.reading import CODES, front_end, misread

MORE_HOSTILE_UNITS = ("am 1. ", "1. ", "0 ", "I. ", "€", "1-", "Haus", "haushalts", "l'", "a'")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostile", action="store_true", help="also time German's worst texts")
    options = parser.parse_args()
    for code in CODES:
        loading = cpu_ms(lambda code=code: front_end(code).language.load())
        count, wrong = misread(code)
        each = cpu_ms(lambda code=code: misread(code), 5) / count
        listed = len(read_rows(data_file(code, "words.tsv")))
        print(f"{code}: {count - len(wrong)} of {count} right, {each:.2f} ms each; ", end="")
        print(f"loading {loading:.0f} ms; {listed} words of our own", *wrong, sep="\n  ")
    german = front_end("de")
    prose = Path(__file__).with_name("german.txt").read_text("utf-8").replace("\n", " ")
    for state in ("new", "known"):
        each = cpu_ms(lambda: spoken_words(german, prose)) / 100
        print(f"a sentence of {state} words: {each:.2f} ms")
    for unit in (prose, *HOSTILE_UNITS, *MORE_HOSTILE_UNITS) if options.hostile else ():
        texts = (unit * (length // len(unit)) for length in (10_000, 100_000))
        short, long = (cpu_ms(lambda text=text: spoken_words(german, text)) for text in texts)
        print(f"10,000 and 100,000 characters of {unit[:12]!r}: {short:.0f} and {long:.0f} ms")


if __name__ == "__main__":
    main()
