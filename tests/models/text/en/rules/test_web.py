import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("bob_1@example.org.", "bob underscore one at example dot org"),
        (
            "(https://a.io/x?y=1)",
            "H T T P S colon slash slash A dot I O slash X question mark Y equals one",
        ),
        ("see main.py or /usr/bin", "see main dot P Y or slash U S R slash bin"),
        ("dailynews.com", "daily news dot com"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
