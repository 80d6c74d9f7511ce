"""Accuracy and cost of the text front end.

    python -m benchmarks.front_end [DATA_FOLDER] [--differences]

DATA_FOLDER (default: $MELSERVE_TEST_DATA) holds `normalisation/*.txt`, NeMo's `written~spoken`
cases, and `homographs/eval.tsv` and `wordids.tsv` from the Wikipedia homograph data. Without it,
those two scores are left out.
"""

import argparse
import csv
import os
import random
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from string import ascii_lowercase

from anyascii import anyascii

from melserve.models.errors import InputError
from melserve.models.text.en.arpabet import Phones, is_vowel
from melserve.models.text.en.letter_to_sound import letter_to_sound
from melserve.models.text.en.phonetics import parse_ipa
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config
from melserve.models.text.words import Word
from recipes.letter_to_sound import labelled_words

TEST_DATA = Path(__file__).parent.parent / "tests" / "models" / "text" / "en" / "data"
SENTENCES = {
    "plain": "The harbour was quiet that morning, and nobody on the boat had much to say of it. ",
    "numbers": "On May 3, 2021, Dr. Vale paid $40.25 for 2.5 kg of it at 12 Elm St., Reno, NV. ",
    "homographs": "They record the wind each day and present the estimate to a close friend. ",
}
HOSTILE_UNITS = (
    "1", "*", "[", "a", "word ", "1.", "1,", "a.", "a-", "a@", "](", "<", "\n", "$1 ", "I ", "&lt;",
    "<b>", '<a b="', "<!--", "~~a", "$a$ ", "$$a", "\\(", "\\frac{", "x - ", "|", "1 ", "1:", "²",
    "'1' ", '<mark name="a"/>', "<think>",
)  # fmt: skip


def spoken_words(front_end: FrontEnd, text: str) -> list[Word]:
    with suppress(InputError):
        return [word for piece in front_end.pieces(text, []) for word in piece.words]
    return []


def is_as_listed(words: list[Word], listed: str) -> bool:
    """Word for word, without case or punctuation. Only listed capitals may be spelled out."""
    pattern = " ".join(" ?".join(word) if word.isupper() else word for word in _plain_words(listed))
    spoken = " ".join(_plain_words(" ".join(word.text for word in words)))
    return bool(re.fullmatch(pattern, spoken, re.IGNORECASE))


def _plain_words(text: str) -> list[str]:
    return re.findall(r"[A-Za-z0-9]+", anyascii(text))


def normalisation_differences(front_end: FrontEnd, data: Path) -> tuple[list[str], int]:
    files = sorted((data / "normalisation").glob("*.txt"))
    cases = [line.split("~") for file in files for line in file.read_text("utf-8").splitlines()]
    differences = []
    for written, listed in cases:
        words = spoken_words(front_end, written)
        if not is_as_listed(words, listed):
            differences.append(f"{written} | {' '.join(word.text for word in words)} | {listed}")
    return differences, len(cases)


def homograph_score(front_end: FrontEnd, data: Path) -> tuple[int, int]:
    """Right where our phones are nearer to the labelled reading than to any other of the word."""
    readings: dict[str, dict[str, Phones]] = {}
    for row in _rows(data / "homographs" / "wordids.tsv"):
        phones = parse_ipa(re.sub(r"\d", "", row["pronunciation"]))
        readings.setdefault(row["homograph"], {})[row["wordid"]] = phones
    rows, right = _rows(data / "homographs" / "eval.tsv"), 0
    for row in rows:
        start = len(row["sentence"].encode()[: int(row["start"])].decode())
        words = spoken_words(front_end, row["sentence"])
        said = next((word.phones for word in words if word.span[0] <= start < word.span[1]), None)
        distances = {
            name: _distance(said or (), phones)
            for name, phones in readings[row["homograph"]].items()
        }
        labelled = distances.pop(row["wordid"])
        right += bool(said) and labelled < min(distances.values())
    return right, len(rows)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _distance(ours: Phones, theirs: Phones) -> float:
    """Edit distance in which the main stress counts most, and the colour of a weak vowel least."""
    costs = [float(count) for count in range(len(theirs) + 1)]
    for count, phone in enumerate(ours, 1):
        previous, costs = costs, [float(count)]
        for place, other in enumerate(theirs):
            change = previous[place] + _change_cost(phone, other)
            costs.append(min(change, previous[place + 1] + 1, costs[-1] + 1))
    return costs[-1]


def _change_cost(phone: str, other: str) -> float:
    if not (is_vowel(phone) and is_vowel(other)):
        return float(phone != other)
    are_weak = {phone, other} <= {"AH0", "IH0"}
    return 0.5 * (phone[:2] != other[:2] and not are_weak) + (("1" in phone) != ("1" in other))


def own_rows(name: str) -> list[list[str]]:
    lines = (TEST_DATA / name).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def _unstressed(phones: Iterable[str]) -> str:
    return re.sub(r"\d", "", " ".join(phones))


def misread(front_end: FrontEnd, rows: Iterable[Sequence[str]]) -> list[str]:
    """Rows of a kind, a text and its right readings. Case, marks and (remarks) do not count."""

    def plain(reading: str) -> list[str]:
        return re.findall(r"[a-z']+", re.sub(r"\(.*\)", "", reading).lower())

    wrong = []
    for kind, written, *readings in rows:
        words = spoken_words(front_end, written.replace("⏎", "\n").replace("␛", "\x1b"))
        spoken = " ".join(word.text for word in words)
        if plain(spoken) not in map(plain, readings):
            wrong.append(f"{kind} | {written} | {spoken}")
    return wrong


def name_score(front_end: FrontEnd, file: str = "names.tsv") -> tuple[int, int]:
    """Right where every phone is as in one of the listed readings, stress aside."""
    rows = own_rows(file)
    said = (
        _unstressed(phone for word in spoken_words(front_end, name) for phone in word.phones or ())
        for _, name, *_ in rows
    )
    return sum(phones in row[2:] for phones, row in zip(said, rows, strict=True)), len(rows)


def letter_to_sound_score(every: int = 1) -> tuple[int, int]:
    """On the dictionary's words that training never saw: right in every phone, stress aside."""
    words = list(labelled_words()[1].items())[::every]
    right = sum(
        _unstressed(letter_to_sound().guess(word)) == _unstressed(filter(None, labels))
        for word, labels in words
    )
    return right, len(words)


def cpu_ms(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) * 1000 / repeats


def print_timings(front_end: FrontEnd) -> None:
    def whole(text: str, repeats: int = 1) -> float:
        return cpu_ms(lambda: spoken_words(front_end, text), repeats)

    def first(text: str) -> float:
        return cpu_ms(lambda: next(front_end.pieces(text, [])), 50)

    def filled(unit: str, length: int) -> str:
        return unit * (length // len(unit))

    for name, sentence in SENTENCES.items():
        print(f"sentence, {name}: {whole(sentence, 200):.2f} ms")
    prose = filled(SENTENCES["plain"], 20_000)
    for name, text in {
        "prose": prose,
        "no punctuation": re.sub("[,.]", "", prose),
        "SSML": f"<speak>{filled('<s>' + SENTENCES['plain'] + '</s>', 20_000)}</speak>",
    }.items():
        print(f"first piece of 20,000 characters, {name}: {first(text):.2f} ms")
    for unit in (SENTENCES["plain"], *HOSTILE_UNITS):
        short, long = whole(filled(unit, 10_000)), whole(filled(unit, 100_000))
        print(f"10,000 and 100,000 characters of {unit[:12]!r}: {short:.0f} and {long:.0f} ms")


def print_unknown_words(front_end: FrontEnd) -> None:
    draw = random.Random(0)
    for count in (1000, 10_000):
        words = ("".join(draw.choices(ascii_lowercase, k=7)) + "a" for _ in range(count))
        cost = cpu_ms(partial(spoken_words, front_end, " ".join(words))) / count
        print(f"{count:,} unknown words of eight letters: {cost:.2f} ms a word")


def main() -> None:
    parser = argparse.ArgumentParser(description="Accuracy and cost of the text front end")
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("MELSERVE_TEST_DATA"))
    parser.add_argument("--differences", action="store_true", help="list the misread texts")
    options = parser.parse_args()
    config = new_text_config("phonemes")
    print(f"construction: {cpu_ms(lambda: FrontEnd(config)):.0f} ms")
    front_end = FrontEnd(config)
    print_timings(front_end)
    print_unknown_words(front_end)
    print("letter-to-sound: {} of {} held-out words right".format(*letter_to_sound_score()))
    for file in ("names.tsv", "later_names.tsv"):
        print("{}: {} of {} right".format(file, *name_score(front_end, file)))
    rows = own_rows("sentences.tsv")
    wrong = misread(front_end, rows)
    print(f"hard sentences: {len(rows) - len(wrong)} of {len(rows)} right")
    if options.differences:
        print(*wrong, sep="\n")
    if options.data:
        differences, total = normalisation_differences(front_end, options.data)
        print(f"normalisation: {total - len(differences)} of {total} as listed")
        if options.differences:
            print(*differences, sep="\n")
        print("homographs: {} of {} right".format(*homograph_score(front_end, options.data)))


if __name__ == "__main__":
    main()
