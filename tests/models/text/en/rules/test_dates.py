import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Jan. 3, 2021", "January third, twenty twenty one"),
        ("on the 4th of July", "on the fourth of July"),
        ("2024-03-15", "March fifteenth twenty twenty four"),
        ("03/04/2024", "March fourth twenty twenty four"),
        ("25/12/2024", "the twenty fifth of December twenty twenty four"),
        ("March 3-5", "March third to fifth"),
        ("ſep 5", "sep five"),
        ("Mon-Fri", "Monday to Friday"),
        ("due 3/15", "due March fifteenth"),
        ("Jan sat in the Sun", "Jan sat in the Sun"),
        ("these 2 may fail", "these two may fail"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
