import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Ask Dr. P. Marsh about 2.5 mg.", "Ask doctor P Marsh about two point five milligrams"),
        ("figs, e.g. these, etc. Then go", "figs, for example, these, et cetera. | Then go"),
        ("No. 5 said No. He left", "number five said No. | He left"),
        ("Acme Inc. CEO Ann Lee Jr. spoke", "Acme incorporated C E O Ann Lee junior spoke"),
        ("Gen. Lee met Gen Z", "general Lee met Gen Z"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
