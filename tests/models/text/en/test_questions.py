import pytest

from melserve.models.text.en.questions import asks_yes_or_no, last_accented
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config


def words_of(text):
    return FrontEnd(new_text_config("phonemes")).transcript(text).words


@pytest.mark.parametrize(
    "text",
    [
        "Is it raining?",
        "Don't you know where it is?",
        "You sold the piano?",
        "Anna, can you come?",
        "When you arrive, will you call me?",
        "And did it work?",
        "Can you wait a day or two?",
        "Really?",
    ],
)
def test_these_rise(text):
    assert asks_yes_or_no(words_of(text))


@pytest.mark.parametrize(
    "text",
    [
        "Is it raining.",
        "What's the time?",
        "So, how did it go?",
        "To whom did you speak?",
        "Where, do you think, did it go?",
        "Would you like tea or coffee?",
    ],
)
def test_these_do_not(text):
    assert not asks_yes_or_no(words_of(text))


@pytest.mark.parametrize(
    ("text", "word"),
    [("Is it raining?", "raining"), ("Can I help with that?", "help"), ("You?", "you")],
)
def test_the_rise_starts_on_the_last_word_that_has_an_accent(text, word):
    words = words_of(text)
    assert words[last_accented(words)].text.lower() == word
