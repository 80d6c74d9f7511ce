import pytest

from melserve.models.text.fragments import Fragments
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config
from tests.models.text.speaking import said, warnings_for, words
from tests.models.text.test_fragments import FRONT_ENDS, read_in_fragments


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("won&#8217;t pay &pound;2 &amp;amp; go", "won't pay two pounds and go"),
        ("x &lt; 3, &nosuch;", "X less than three, and nosuch;"),
        ("Itâ€™s a cafÃ©", "It's a cafe"),
        ("One.\\nIt\\u2019s two", "One. | It's two"),
        ("\x1b[32mDr. Vale\x1b[0m", "doctor Vale"),
        ("<ul><li>Hel<b>lo</b></li><li>5</li></ul><!-- no -->", "Hello. | five"),
        ("1<sup>st</sup>, 10<sup>3</sup>, H<sub>2</sub>O", "first, ten cubed, H two O"),
        ('<img src="a.png" alt="a cat">', "a cat"),
        ("Use `<br>` or the <think> tag", "Use B R or the think tag"),
        ("if a<b and c>d", "if A less than B and C greater than D"),
        ("$5 and $10, or $x$", "five dollars and ten dollars, or X"),
        (r"$\frac{a + b}{2} \geq \sqrt{ab}$",
         "A plus B, over two greater than or equal to the square root of A B"),
        (r"\[\sum_{i=1}^{n} x_i\]", "the sum from I equals one to N of X sub I"),
        (r"the $k$th is \(90^\circ\) or $5\,\text{kg}$",
         "the kth is ninety degrees or five kilograms"),
        (r"so \alpha is \frac{1}{2}", "so alpha is one half"),
    ],
)  # fmt: skip
def test_reading(written, spoken):
    assert said(written) == spoken


@pytest.mark.parametrize(
    ("left_out", "named"),
    [
        ("~~not this~~", "not this"),
        ("<del>not this</del>", "<del>"),
        ("<think>" + "Not this. " * 2000 + "</think>", "<think>"),
        ("<script>go()</script>", "<script>"),
        ("<|im_end|>", "im_end"),
        ("---\ntitle: No\n---\n", "title: No"),
    ],
)
def test_what_is_not_meant_to_be_heard_is_named(left_out, named):
    assert said(left_out + "Hello.") == "Hello"
    [warning] = warnings_for(left_out + "Hello.")
    assert named in warning


def test_spans_point_into_the_text_as_sent():
    text = "<think>Hm.</think><p>I won&#8217;t \x1b[1mgo\x1b[0m to $x^2$ ~~or~~ there"
    spans = [text[slice(*word.span)] for word in words(text)]
    assert spans == ["I", "won&#8217;t", "go", "to", "$x^2$", "$x^2$", "there"]


def test_a_flush_does_not_end_the_reasoning():
    found, _ = read_in_fragments(FRONT_ENDS["en"], ["<think>One.", None, " Two.</think>Three."])
    assert [word.text for piece, _ in found for word in piece.words] == ["Three"]


def test_a_formula_that_is_nested_too_deep_is_read_as_text():
    assert "X" in said("$$" + "{" * 900 + "x" + "}" * 900 + "$$")


@pytest.mark.parametrize("declaration", ["", '<?xml version="1.0" encoding="UTF-8"?>\n'])
@pytest.mark.parametrize(
    "doctype", ["", '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.1//EN"\n "x.dtd">']
)
@pytest.mark.parametrize("fragment_length", [1, 1000])
def test_xhtml_page_is_read_from_its_body(declaration, doctype, fragment_length):
    page = f"""{declaration}{doctype}
<html xmlns="http://www.w3.org/1999/xhtml" xml:lang="en">
  <head>
    <title>The Boat</title>
    <meta charset="utf-8"/><link rel="stylesheet" href="a.css"/>
    <style type="text/css">p {{ margin: 0 }}</style>
  </head>
  <body>
    <h1>The Boat</h1>
    <p>It left&#160;at <em>noon</em>.<br/>We stayed.</p>
  </body>
</html>"""
    fragments = Fragments()
    reader = FrontEnd(new_text_config("phonemes")).read(fragments, [])
    pieces = []
    for start in range(0, len(page), fragment_length):
        fragments.push(page[start : start + fragment_length])
        while not fragments.is_starved:
            pieces.append(next(reader))
    fragments.close()
    words = [word.text for piece in filter(None, [*pieces, *reader]) for word in piece.words]
    assert " ".join(words) == "The Boat It left at noon We stayed"
