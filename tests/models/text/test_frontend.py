from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from melserve.models.errors import InputError
from melserve.models.text import notices, scanner
from melserve.models.text.en.dictionary import dictionary
from melserve.models.text.words import PUNCTUATION
from tests.models.text.speaking import front_end, phones, pieces, said, shown, warnings_for, words

FRAGMENTS = (
    *"$€%°-–/:.,?()[]*`#|<>&@'\"_½²٣01aAIVXsmvxeéß🎉я   \n\u0301\u200b\0\ud800",
    "12", "007", "1999", "1,000", "3.5", "](", "in", "kg", "th", "am", "pm", "May", "Jan", "St",
    "Dr", "No", "read", "live", "US", "www", "com", "http://", "\n\n",
)  # fmt: skip
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join) | st.text(max_size=40)


@pytest.mark.parametrize("text", ["Close the garage door", "Close the garage door,", "Go (now)"])
def test_a_text_without_an_end_mark_gets_one(text):
    assert words(text)[-1].punctuation == "."


def test_spaces_at_the_edges_change_nothing():
    assert pieces('"The kettle is on. "')[0].tokens == pieces("The kettle is on.")[0].tokens


@pytest.mark.parametrize("text", ["", " \n", "──", "?!", "🎉", "你好", "***", "\0"])
def test_nothing_to_speak_is_refused(text):
    with pytest.raises(InputError, match="nothing to speak") as refusal:
        next(front_end().pieces(text, []))
    assert refusal.value.param == "text"


def test_what_has_no_sound_is_reported():
    text = "Saved 🎉 ──── Привет 🎉"
    assert said(text) == "Saved"
    assert [warning.split("'")[1] for warning in warnings_for(text)] == ["🎉", "────", "Привет"]


def test_an_unknown_word_is_spoken_and_reported():
    assert phones("Restart the florbinator.")[2].startswith("F L AO")
    assert warnings_for("Restart the florbinator.") == [
        "Guessed the pronunciation of 'florbinator'."
    ]


def test_warnings_are_bounded():
    warnings = warnings_for("Hi " + " ".join(chr(0x4E00 + index) * 500 for index in range(50)))
    assert len(warnings) == notices.MAX_WARNINGS + 1
    assert max(map(len, warnings)) < 100


def test_guesses_cannot_crowd_out_what_was_left_out():
    unknown = ". ".join(f"Blor{a}{b}nix" for a in "bdfgk" for b in "aeiou")
    assert "🎉" in "".join(warnings_for(f"{unknown}. {'So it is. ' * 50}🎉"))


def test_pauses_grow_with_the_break_in_the_text():
    first, sentence, item, paragraph = (p.pause for p in pieces("One. Two:\n- three\n\nFour"))
    assert first == 0 < sentence < item < paragraph


def test_spans_point_into_the_text_as_sent():
    text = "# 🎉 **Pay** [Zoë](http://a.io) $5"
    assert [text[slice(*word.span)] for word in words(text)] == ["Pay", "Zoë", "$5", "$5"]


@pytest.mark.parametrize("unit", ["It is so. ", "word ", "1", "z"])
def test_the_first_piece_reads_only_the_start(unit, monkeypatch):
    places, read = [], scanner.Scanner._read
    monkeypatch.setattr(
        scanner.Scanner, "_read", lambda *args: places.append(args[2]) or read(*args)
    )
    next(front_end().pieces(unit * 100_000, []))
    assert max(places) < 1000


def test_a_character_voice_says_letters_by_name():
    assert said("A BMW, plan A. I won", kind="characters").startswith(
        "A bee em double you, plan ay"
    )
    assert all(word.phones is None for word in words("read 5 résumés", kind="characters"))


def test_a_word_without_symbols_in_the_voice_is_reported():
    voice, warnings = front_end("characters", symbols=("^", " ", ".", "g", "o")), []
    assert [shown(piece) for piece in voice.pieces("go there.", warnings)] == ["go."]
    assert "there" in warnings[0]


def test_a_transcript_is_one_piece_with_its_own_final_mark():
    piece = front_end(max_tokens=10).transcript("It was well-known. Mr. Day came in 1850,")
    assert shown(piece) == "It was well known. mister Day came in eighteen fifty,"
    assert all(word.phones == dictionary().lookup(word.text.lower()) for word in piece.words)
    with pytest.raises(InputError):
        front_end().transcript("...")


def test_threads_get_what_a_lone_caller_gets():
    texts = [f"They record the wind near Blor{a}{b}nix." for a in "bdfgk" for b in "aeiou"]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(phones, texts)) == list(map(phones, texts))


@settings(derandomize=True, deadline=None, database=None, max_examples=600)
@given(TEXTS, st.sampled_from(["phonemes", "characters"]), st.sampled_from([8, 40, 150]))
def test_any_text_is_refused_at_once_or_spoken_within_the_limits(text, kind, max_tokens):
    stream = front_end(kind, max_tokens=max_tokens).pieces(text, [])
    try:
        first = next(stream)
    except InputError:
        return
    everything = [first, *stream]
    assert first.pause == 0
    for piece in everything:
        assert len(piece.tokens) <= max_tokens
        assert piece.words[-1].punctuation in set(PUNCTUATION)
        assert all(start < end for start, end in piece.word_tokens)
    spans = [word.span for piece in everything for word in piece.words]
    assert spans == sorted(spans)
    assert all(0 <= start < end <= len(text) for start, end in spans)
