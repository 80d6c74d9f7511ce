"""Select, phonemise and assign the prompts. Short texts come first, then a random mix."""

import argparse
import random
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from string import ascii_uppercase

from melserve.models.text.en.questions import asks_yes_or_no
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config
from recipes import kokoro, prompts
from recipes.distillation.manifest import MAX_TOKENS, MIN_SPEAKERS, Prompt, write_manifest

DEFAULT_SPEAKER_FRACTION = 0.3
QUESTION_FRACTION = 0.05  # of the statements, which are rewritten as questions
SENTENCES_PER_SPECIAL_TEXT = 5
SHORT_ANSWERS = """
    Yes. No. Okay. Sure. Thanks. Sorry. Hello. Hi. Hey. Goodbye. Bye. Please. Right. Left. Done.
    Stop. Wait. Maybe. Correct. Wrong. Good. Great. Fine. Exactly. Certainly. Never. Always. On.
    Off. Up. Down. Next. Back. Cancel. Ready. Welcome. True. False. Today. Tomorrow. Oh. Well.
    Yes! No! Hello! Hi! Thanks! Great! Wow! Stop! Yes? No? Okay? Really? Sorry? Hello? Ready?
    What? Why? Who? Where? When? How?
""".split()  # noqa: SIM905


def read_texts(path: Path) -> list[str]:
    """Return the non-empty lines, with ASCII apostrophes and without enclosing quotes."""
    lines = filter(None, prompts.read_prompts(path))
    return [line.replace("\u2019", "'").strip('"\u201c\u201d') for line in lines]


def read_sentences(path: Path, held_out_runs: prompts.Runs) -> list[str]:
    """Return the file's distinct plain sentences in random order, without held-out word runs."""
    texts = (f"{text}." if text[-1:].isalpha() else text for text in read_texts(path))
    sentences = sorted(
        text
        for text in set(texts)
        if prompts.PLAIN_SENTENCE.fullmatch(text)
        and held_out_runs.isdisjoint(prompts.word_runs(text))
    )
    random.Random(0).shuffle(sentences)
    return sentences


def iter_texts(pools: list[list[str]], generator: random.Random) -> Iterator[str]:
    """Yield the sentences, interleaved with questions, numbers, letters and lists."""
    special_texts = prompts.rarer_kinds(pools)
    for index, text in enumerate(prompts.sentences(pools)):
        is_rewritten = text.endswith(".") and generator.random() < QUESTION_FRACTION
        yield f"{text[:-1]}?" if is_rewritten else text
        if index % SENTENCES_PER_SPECIAL_TEXT == 0:
            yield from islice(special_texts, 1)


def iter_assignments(pools: list[list[str]], speakers: list[str]) -> Iterator[tuple[str, str]]:
    """Yield (speaker, text). Every speaker reads every letter, small number and short answer."""
    generator = random.Random(0)
    characters = [f"{item}." for item in (*ascii_uppercase, *range(21))]
    yield from product(speakers, characters + SHORT_ANSWERS)
    for text in iter_texts(pools, generator):
        is_default = generator.random() < DEFAULT_SPEAKER_FRACTION
        yield speakers[0] if is_default else generator.choice(speakers[1:]), text


def iter_prompts(
    pools: list[list[str]], speakers: list[str], held_out_runs: prompts.Runs
) -> Iterator[Prompt]:
    front_end = FrontEnd(new_text_config("phonemes"))
    for speaker, text in iter_assignments(pools, speakers):
        segment = front_end.transcript(text)
        if len(segment.tokens) <= MAX_TOKENS and held_out_runs.isdisjoint(prompts.word_runs(text)):
            teacher_tokens = kokoro.encode_words(segment.words, speaker)
            has_rise = asks_yes_or_no(segment.words)
            yield Prompt(
                speaker, text, teacher_tokens, segment.tokens, segment.word_tokens, has_rise
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, nargs="+", help="a sentence or id|sentence a line")
    parser.add_argument("--held-out", type=Path, nargs="+", required=True, help="evaluation texts")
    parser.add_argument("--speakers", nargs="+", required=True, help="the first is the default")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    if len(set(options.speakers)) < MIN_SPEAKERS:
        parser.error(f"--speakers needs at least {MIN_SPEAKERS} names, got {options.speakers}")
    held_out = (text for path in options.held_out for text in read_texts(path))
    held_out_runs = {run for text in held_out for run in prompts.word_runs(text)}
    pools = [read_sentences(path, held_out_runs) for path in options.prompts]
    write_manifest(options.out, iter_prompts(pools, options.speakers, held_out_runs))


if __name__ == "__main__":
    main()
