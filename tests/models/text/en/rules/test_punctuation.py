import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("You sold the boat?!?!", "You sold the boat?"),
        ("“Why?” she asked. Wait... what", "Why? she asked. | Wait, what"),
        ("He (the cook) left — at last", "He, the cook, left, at last"),
        ("x != y && a <= b", "X is not equal to Y and A less than or equal to B"),
        ("C++ & C#", "C plus plus and C sharp"),
        ("§ 5, #1, π", "section five, number one, pi"),
        ("Edit `.env` for E. coli", "Edit dot env for E coli"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
