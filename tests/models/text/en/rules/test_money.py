import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        (
            "Mrs Vale paid $40.25 for Part IV.",
            "missus Vale paid forty dollars twenty five cents for Part four",
        ),
        ("$1, $0.01, £2.50", "one dollar, one cent, two pounds fifty pence"),
        ("$5-10 million", "five to ten million dollars"),
        ("the $1.2T bill", "the one point two trillion dollar bill"),
        ("£2bn-£3bn", "two billion pounds to three billion pounds"),
        ("12,50 €", "twelve euros fifty cents"),
        ("10 USD", "ten U S dollars"),
        ("-$5/month", "minus five dollars per month"),
        ("$0.002/1K tokens", "zero point zero zero two dollars per one thousand tokens"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
