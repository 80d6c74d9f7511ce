import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        (
            "1428 N. Elm St., Reno, NV 89501",
            "fourteen twenty eight North Elm Street, Reno, Nevada eight nine five zero one",
        ),
        ("Dr. Lee lives on Oak Dr. in St. Louis", "doctor Lee lives on Oak Drive in saint Louis"),
        ("Well, OK then", "Well, okay then"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
