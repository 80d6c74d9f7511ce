"""The texts of the bundled voices' corpus."""

import random
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from string import ascii_uppercase

from melserve.models.text.en.dictionary import dictionary
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config

PLAIN_SENTENCE = re.compile(r"[A-Za-z][A-Za-z' ,;:-]{1,190}[.?!,;:]")
OVERLAP_WORDS = 5
DIGITS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905

Runs = set[tuple[str, ...]]


def words_of(text: str) -> list[str]:
    return re.findall(r"[a-z']+", text.lower())


def word_runs(text: str) -> Runs:
    words = words_of(text)
    starts = range(max(1, len(words) - OVERLAP_WORDS + 1))
    return {tuple(words[start : start + OVERLAP_WORDS]) for start in starts}


def has_one_reading(text: str) -> bool:
    """Whether Piper's front end and ours will agree on every word."""
    return (
        PLAIN_SENTENCE.fullmatch(text) is not None
        and not re.search(r"[A-Z]{2}|\b[B-HJ-Z]\b|. A\b", text)
        and all(word in dictionary() and not dictionary().readings(word) for word in words_of(text))
    )


def read_prompts(path: Path) -> list[str]:
    return [line.split("|")[-1].strip() for line in path.read_text("utf-8").splitlines()]


def usable_sentences(source: Path, banned: Runs) -> list[str]:
    texts = (text + "." * text[-1:].isalpha() for text in read_prompts(source))
    pool = sorted({t for t in texts if has_one_reading(t) and banned.isdisjoint(word_runs(t))})
    random.Random(0).shuffle(pool)
    return pool


def sentences(pools: list[list[str]]) -> Iterator[str]:
    """From each pool in turn. The first counts four times: it is the shorter and more varied."""
    turns = [pools[0][offset::4] for offset in range(4)] + pools[1:]
    for index, group in enumerate(zip_longest(*turns)):
        yield from filter(None, group)
        if index % 2 == 0 and group[0]:  # texts of one or two words, which the sources lack
            yield " ".join(words_of(group[0])[-1 - index // 2 % 2 :]).capitalize() + "."


def rarer_kinds(pools: list[list[str]]) -> Iterator[str]:
    """What users send and books lack: questions, words, letters, numbers, lists, long sentences."""
    draw = random.Random(1)
    questions = [text for text in pools[0] if text.endswith("?")]
    statements = [text for text in pools[0] if text.endswith(".")]
    words = sorted({word for text in pools[0] for word in words_of(text) if len(word) > 2})
    front_end = FrontEnd(new_text_config("characters"))

    def some(items: list[str] | str, most: int) -> list[str]:
        """Neighbours repeat often: that is where attention loses its place."""
        picked = [draw.choice(items)]
        for _ in range(draw.randint(1, most - 1)):
            picked.append(picked[-1] if draw.random() < 0.3 else draw.choice(items))
        return picked

    def written_out(text: str) -> str:
        return " ".join(word.text for word in front_end.transcript(text).words)

    for turn, question in enumerate(questions):
        *items, last = some(words, 6)
        clauses = [text[0].lower() + text[1:-1] for text in draw.sample(statements, 3)]
        number = draw.choice(["{:,}", "{:,}th", "${:,}", "{:,}%", "{:,}.5"])
        texts = [
            question.removesuffix("?"),
            draw.choice(words),
            draw.choice([" ", ", "]).join(some(DIGITS, 10)),
            written_out(number.format(int(10 ** draw.uniform(0.6, 6)))),
            f"{', '.join(items)}, {draw.choice(['and', 'or'])} {last}",
            " ".join(some(words, 6)),
            "{}, and {}, but {}".format(*clauses) if turn % 2 else draw.choice(words),
        ]
        yield texts[0] + "?"
        yield from (text[0].upper() + text[1:] + "." for text in texts[1:])
        letters = draw.choice([" ", ", "]).join(some(ascii_uppercase, 6))
        # Piper takes an A without a comma for the article, and says "zed".
        yield letters.replace("A ", "A, ").replace("Z", "zee") + "."
