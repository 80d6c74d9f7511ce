import pytest

from melserve.models.errors import InputError
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config
from tests.models.text.speaking import front_end, phones, said, shown, words


@pytest.mark.parametrize(
    "pronunciation",
    ["T AH0 M AA1 T OW0", "t ah0 m aa1 t ow0", "{T AH M AA1 T OW}", "/təˈmɑːtəʊ/", "təˈmɑtoʊ"],
)
def test_notations_agree(pronunciation):
    assert phones("Tomato", {"tomato": pronunciation}) == ["T AH0 M AA1 T OW0"]


@pytest.mark.parametrize(
    ("text", "lexicon", "spoken"),
    [
        ("SQL's speed", {"sql": "sequel"}, "sequel's speed"),
        ("sql", {"SQL": "S Q L"}, "S Q L"),
        ("US and us", {"US": "the States"}, "the States and us"),
        ("Polish polish", {"Polish": "one", "polish": "two"}, "one two"),
        ("New York, New", {"new": "old", "new york": "Gotham"}, "Gotham, old"),
        ("C++ 🎉 k8s", {"C++": "see", "🎉": "hooray", "k8s": "kates"}, "see hooray kates"),
        ("cats don't", {"cat": "dog", "don": "dan"}, "cats don't"),
        ("bob@acme.com", {"acme": "ACK-me"}, "bob at ack me dot com"),
        ("café cafe\u0301", {"cafe\u0301": "bar"}, "bar bar"),
        ("yes", {"yes": "no", "no": "yes"}, "no"),
    ],
)
def test_matching(text, lexicon, spoken):
    assert said(text, lexicon) == spoken


def test_an_entry_keeps_the_span_and_takes_a_possessive():
    (word,) = words(" Xu's", {"xu": "SH UW1"})
    assert (word.text, word.span, word.phones) == ("Xu's", (1, 5), ("SH", "UW1", "Z"))


def test_the_request_wins_over_the_server_and_leaves_no_trace():
    server = FrontEnd(new_text_config("phonemes"), {"tea": "chai", "cup": "mug"})
    assert shown(next(server.with_lexicon({"tea": "brew"}).pieces("tea cup", []))) == "brew mug."
    assert shown(next(server.pieces("tea cup", []))) == "chai mug."


@pytest.mark.parametrize(
    "lexicon",
    [{"a": ""}, {" ": "b"}, {"a": "AH0 QQ"}, {"a": "AH7"}, {"a": "/ʘa/"}, {"a": "//"}, {"a": "!"},
     {"a" * 101: "b"}, {"a": "b" * 301}],
)  # fmt: skip
def test_a_bad_entry_is_refused_even_if_unused(lexicon):
    with pytest.raises(InputError) as refusal:
        next(front_end().with_lexicon(lexicon).pieces("Hello", []))
    assert refusal.value.param == "lexicon"


def test_a_character_voice_refuses_phonemes_only_from_a_request():
    lexicon = {"tea": "T EY1", "cup": "mug"}
    with pytest.raises(InputError, match="respelling"):
        next(front_end("characters").with_lexicon(lexicon).pieces("tea", []))
    server = FrontEnd(new_text_config("characters"), lexicon)
    assert shown(next(server.pieces("tea cup", []))) == "tea mug."
