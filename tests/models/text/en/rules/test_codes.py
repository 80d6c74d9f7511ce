import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("(415) 555-0123", "four one five, five five five, zero one two three"),
        ("555-1234", "five five five, one two three four"),
        ("v2.10.3", "version two point ten point three"),
        ("Python 3.11", "Python three point eleven"),
        ("10.0.0.1:80", "one zero dot zero dot zero dot one port eight zero"),
        ("3f2a9c1", "three F two A nine C one"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
