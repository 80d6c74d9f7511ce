import pytest

from melserve.models.text.en.arpabet import PHONES
from melserve.models.text.en.dictionary import OWN_TABLES, dictionary
from melserve.models.text.en.tables import read_table
from tests.models.text.speaking import phones, warnings_for


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("favourite", "F EY1 V ER0 IH0 T"),
        ("unfollowed", "AH0 N F AA1 L OW0 D"),
        ("blockchain", "B L AA1 K CH EY2 N"),
        ("nginx's", "EH2 N JH IH0 N EH1 K S IH0 Z"),
    ],
)
def test_words_built_from_known_ones_need_no_guess(written, expected):
    assert phones(written) == [expected]
    assert not warnings_for(written)


def test_the_letter_a_differs_from_the_article():
    assert phones("a plan A")[::2] == ["AH0", "EY1"]


def test_the_tables_hold_only_known_phones():
    rows = [row for table in (*OWN_TABLES, "senses") for row in read_table(table)]
    columns = [row[1] for row in rows] + [c for row in read_table("noun_or_verb") for c in row[2:]]
    columns += [column for row in read_table("phrases") for column in row[1:]]
    assert set(" ".join(columns).split()) <= set(PHONES)


def test_our_own_words_are_listed_once_and_go_ahead_of_the_dictionary():
    for word, expected in (row for table in OWN_TABLES for row in read_table(table)):
        assert dictionary().lookup(word) == tuple(expected.split())


def test_a_name_in_the_lists_needs_no_guess_in_any_form():
    text = "Guilin’s GUILIN Eliquis, Poincaré"
    assert phones(text)[:2] == ["G W EY1 L IH1 N Z", "G W EY1 L IH1 N"]
    assert not warnings_for(text)


def test_a_pair_of_words_may_have_its_own_sound():
    assert phones("Wi-Fi in La Jolla")[:2] == ["W AY1", "F AY2"]
    assert phones("Real Madrid is real")[::3] == ["R EY0 AA1 L", "R IY1 L"]


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("units", slice(1, 3)),
        ("currencies", slice(1, 5)),
        ("abbreviations", slice(1, 2)),
        ("signs", slice(1, 2)),
    ],
)
def test_no_expansion_needs_a_guess(table, columns):
    assert not warnings_for(" ".join(name for row in read_table(table) for name in row[columns]))
