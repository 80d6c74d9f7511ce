import os
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from melserve.models.errors import InputError
from melserve.models.text.fragments import Fragments
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config

LEXICON = {"St. Mary of the Angels": "the old church", "tomato": "K AE1 T"}
FRONT_ENDS = {
    "en": FrontEnd(new_text_config("phonemes"), LEXICON),
    "de": FrontEnd(new_text_config("phonemes", "de", "abcdefghijklmnopqrstuvwxyz")),
}
PARTS = [
    "Dr. Vale paid $40.25 on Jan. 5, 2020.", "It is 3 p.m. to 5 p.m. EST", "Wait . . . . what?!",
    "See St. Mary of the Angels today.", "He lives at 12 N. Main St. Boston, MA 02134.",
    '[a link](https://example.org/a "One. Two more words here")', "1. First item", "## A heading",
    '<a title="One. Two more words">here</a>', "| a | b |\n|---|---|", '"Why?" she asked.',
    "The U.S. Army met J. R. Smith.", "I read it, and will read it again", "🎉", "No. 5", "e.g.",
    "Call +1 (555) 123-4567 now!", "{a. bb cc dd}", "and on it went " * 25, "5 kg.", "tomato's",
    "```python", "> quoted words", "E. coli", "Sept. 3 - 5, 2021", "x" * 300, "A", "**Bold.**",
    "won&#8217;t &amp;amp; caf&eacute;", "<think>It is. So it goes on</think>", "~~Not. Any more~~",
    "$x > a. b$ and $5. The rest", "$$\\frac{1}{2}. Two more words$$", "\\(n - 1\\)",
    "\\alpha", "<",
    '<mark name="a"/>', '<break time="1s"/>', '<prosody rate="slow">', "</prosody>",
    "<!-- a. bb cc -->",
    '<say-as interpret-as="digits">12. 34</say-as>\'s', "\x1b[1m", "Itâ€™s", "inter-\nnational",
    "583921 is your code.", "1:50 is the scale", '<lang xml:lang="en-GB">03/04/2024</lang>', "&",
    "---\ntitle: A. Bb cc dd\n---", "<p>10<sup>8</sup> m</p>", "y = -x + 2", "Rome is old[3].",
]  # fmt: skip
JOINTS = [" ", " ", " ", "", "\n", "\n\n", "\r\n", "  ", " " * 300]


def read_in_fragments(front_end, fragments):
    """The pieces, each with the number of characters that had come, and the warnings."""
    text, warnings, found = Fragments(), [], []
    pieces = front_end.read(text, warnings)
    for fragment in fragments:
        text.flush() if fragment is None else text.push(fragment)
        while not text.is_starved:
            if piece := next(pieces):
                found.append((piece, text.pushed))
    text.close()
    return found + [(piece, None) for piece in pieces if piece], warnings


def check(front_end, text, seed):
    draw, fragments, rest = random.Random(seed), [], text
    longest = draw.choice([1, 4, 30, 400])
    while rest:
        size = draw.randint(1, longest)
        fragments, rest = [*fragments, rest[:size]], rest[size:]
    warnings = []
    whole = list(front_end.pieces(text, warnings))
    found, own_warnings = read_in_fragments(front_end, fragments)
    assert [piece for piece, _ in found] == whole
    if len(warnings) < 10:  # beyond a limit, which of them are kept depends on their order
        assert sorted(own_warnings) == sorted(warnings)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(sorted(FRONT_ENDS)),
    st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from(JOINTS)), max_size=12),
    st.integers(0, 99),
)
def test_random_fragments_give_the_whole_texts_pieces_and_offsets(language, parts, seed):
    check(FRONT_ENDS[language], "".join(map("".join, parts)) + " the end", seed)


@pytest.mark.skipif("MELSERVE_TEST_DATA" not in os.environ, reason="needs the public data")
def test_so_do_the_public_normalisation_cases():
    files = sorted(Path(os.environ["MELSERVE_TEST_DATA"], "normalisation").glob("*.txt"))
    cases = [line.split("~")[0] for file in files for line in file.read_text("utf-8").splitlines()]
    for seed in range(150):
        draw = random.Random(seed)
        text = "".join(case + draw.choice([" ", ". ", "\n"]) for case in draw.sample(cases, 12))
        check(FRONT_ENDS["en"], text + "and so on", seed)


def test_a_sentence_comes_two_words_after_its_end():
    text = "Dr. Vale is in. She will see you now. Please sit."
    found, _ = read_in_fragments(FrontEnd(new_text_config("phonemes")), text)
    assert [pushed for _, pushed in found] == [len("Dr. Vale is in. She will "), None, None]


def test_a_sentence_without_an_end_does_not_wait_for_one():
    found, _ = read_in_fragments(FRONT_ENDS["en"], ["and on it went "] * 200)
    assert found[0][1] < 700


def test_a_flush_ends_a_sentence_and_the_offsets_run_on():
    fragments = ["One mo", "ment", None, None, "<speak>Thank ", "you.</speak>", None, "Bye"]
    found, _ = read_in_fragments(FRONT_ENDS["en"], fragments)
    text = "".join(filter(None, fragments))
    written = [[text[slice(*word.span)] for word in piece.words] for piece, _ in found]
    assert written == [["One", "moment"], ["Thank", "you"], ["Bye"]]
    assert [pushed for _, pushed in found] == [10, len(text) - 3, None]


def test_nothing_to_speak_is_known_only_at_the_end():
    assert read_in_fragments(FRONT_ENDS["en"], ["🎉", None, "Done."])[0]
    with pytest.raises(InputError, match="nothing to speak"):
        read_in_fragments(FRONT_ENDS["en"], ["🎉", None, "..."])
