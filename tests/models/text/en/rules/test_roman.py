import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Henry VIII and Elizabeth I ruled", "Henry the eighth and Elizabeth the first ruled"),
        ("World War I ended", "World War one ended"),
        ("the part I liked", "the part I liked"),
        ("I told Mary I left", "I told Mary I left"),
        ("Malcolm X had an IV drip", "Malcolm X had an I V drip"),
        ("Super Bowl LVIII", "Super Bowl fifty eight"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
