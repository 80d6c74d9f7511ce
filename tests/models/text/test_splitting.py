import pytest

from tests.models.text.speaking import pieces, shown


def test_a_long_sentence_is_cut_at_its_clauses():
    text = (
        "When the rain had stopped at last, we walked down to the river and sat there for an hour."
    )
    assert [shown(piece) for piece in pieces(text, max_tokens=40)] == [
        "When the rain had stopped at last,",
        "we walked down to the river,",
        "and sat there for an hour.",
    ]


@pytest.mark.parametrize("kind", ["phonemes", "characters"])
def test_a_sentence_without_punctuation_comes_out_whole_and_even(kind):
    written = ["small", "boats", "drift", "past", "islands"] * 40
    parts = pieces(" ".join(written), kind=kind)
    assert [word.text for piece in parts for word in piece.words] == written
    assert [piece.words[-1].punctuation for piece in parts] == [","] * (len(parts) - 1) + ["."]
    assert all(70 < len(piece.tokens) <= 150 and piece.pause == 0 for piece in parts)


@pytest.mark.parametrize("kind", ["phonemes", "characters"])
def test_a_monstrous_word_keeps_all_its_letters(kind):
    written = "blorkan" * 30
    parts = pieces(written, kind=kind, max_tokens=12)
    assert "".join(word.text for piece in parts for word in piece.words) == written
    assert max(len(piece.tokens) for piece in parts) <= 12


def test_the_limit_counts_blanks_and_the_end_symbol():
    parts = pieces("one two three " * 20, max_tokens=50, blank="_", end="^", spacing="spaced")
    assert max(len(piece.tokens) for piece in parts) <= 50
