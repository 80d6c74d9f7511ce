import pytest

from tests.models.text.speaking import said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("## Plan\n- **Buy** [tea](https://example.org)\n- rest", "Plan. | Buy tea. | rest"),
        ("1. Go\n2) Stop", "one, Go. | two, Stop"),
        ("| a b | 2 |\n|---|:-:|\n| pears | 3 |", "a B, two. | pears, three"),
        ("```python\nrun(it)\n```\nDone", "run, it. | Done"),
        ("> a quote\n> goes on", "a quote goes on"),
        ('**Bob**\'s ![cat](a_(1).png "title")', "Bob's cat"),
        ("this<br>and <b>that</b> &amp; more", "this. | and that and more"),
        ("calls[0](event)", "calls zero, event"),
        ("Milk\r\nEggs", "Milk. | Eggs"),
    ],
)
def test_reading(written, spoken):
    assert said(written) == spoken
