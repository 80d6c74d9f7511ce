import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("7:05 p.m. on time", "seven oh five P M on time"),
        ("at 5 p.m. They left", "at five P M. | They left"),
        ("9:00-17:00 CET", "nine o'clock to seventeen hundred C E T"),
        ("2h30m", "two hours and thirty minutes"),
        ("1:02:03", "one hour two minutes and three seconds"),
        ("16:9", "sixteen to nine"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
