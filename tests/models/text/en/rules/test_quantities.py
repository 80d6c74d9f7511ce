import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        (
            "We sold 1,862 tickets in 1862.",
            "We sold one thousand eight hundred and sixty two tickets in eighteen sixty two",
        ),
        ("About 1500 soldiers", "About one thousand five hundred soldiers"),
        ("in 1905, 2000 and 2005", "in nineteen oh five, two thousand and two thousand five"),
        ("-0.5 or .25", "minus zero point five or point two five"),
        ("007", "zero zero seven"),
        ("the 21st and 100th", "the twenty first and one hundredth"),
        ("the '60s and 1990s", "the sixties and nineteen nineties"),
        ("2 1/4 cups, ½ tsp", "two and a quarter cups, one half teaspoon"),
        (
            "7/8 or 120/80, 24/7",
            "seven eighths or one hundred and twenty over eighty, twenty four seven",
        ),
        ("1 kg, 2 kg", "one kilogram, two kilograms"),
        ("a 5 kg bag", "a five kilogram bag"),
        ("3 in 10 people", "three in ten people"),
        (
            "-5°C at 9.8 m/s²",
            "minus five degrees Celsius at nine point eight meters per second squared",
        ),
        ("0-1 km²", "zero to one square kilometers"),
        ("5%–10%", "five percent to ten percent"),
        ("7 - 3 = 4", "seven minus three equals four"),
        ("2 x 3 = 6 on a 4x4", "two times three equals six on a four by four"),
        ("1e-5", "one times ten to the power of minus five"),
        ("5'11\"", "five foot eleven"),
        ("10k users on 4K", "ten thousand users on four K"),
        ("F-16s wait 30s", "F sixteens wait thirty seconds"),
        ("Room 101, PIN 1984", "Room one oh one, PIN one nine eight four"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
