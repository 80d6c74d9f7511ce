import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("The FBI and NASA use APIs", "The F B I and NASA use A P I's"),
        ("The U.S. Army left the U.S. It was May", "The U S Army left the U S. | It was May"),
        ("the US and IT staff", "the U S and I T staff"),
        ("PLEASE HELP US", "PLEASE HELP US"),
        ("AT&T", "A T and T"),
        ("getHTTPResponse", "get H T T P Response"),
        ("Zürich’s café, co\u00adoperate, ﬁne", "Zurich's cafe, cooperate, fine"),
        ("sooo goood", "so good"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
