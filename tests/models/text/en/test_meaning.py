"""Every character that carries meaning is spoken, or is named in a warning."""

import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from melserve.models.text.en.rules import PLAIN_RULES
from melserve.models.text.en.scanner import EnglishScanner
from melserve.models.text.language import Portion
from melserve.models.text.rule import rule
from melserve.models.text.words import Gap
from tests.models.text.speaking import front_end, said, warnings_for

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=1500)
# Elsewhere than between two terms, these may be layout.
LAYOUT = set("<>|^`´ʼ®™")
PARTS = (
    *"$€%°-–−+=/:.,?!()[]*#|<>&@'\"_^~½²⁸₂٣①01aAIxymπéя∈√▼✓🎉   \n\u0301\0",
    "12", "007", "1999", "1,000", "10 000", "3.5", "in", "kg", "th", "pm", "May", "St", "No", "US",
    "UTC", "code ", "Press ", "call ", "www", ".com", "14:00",
)  # fmt: skip
TEXTS = st.lists(st.sampled_from(PARTS), max_size=12).map("".join) | st.text(max_size=12)


@SEEDED
@given(TEXTS)
def test_a_letter_digit_or_symbol_is_in_a_word_or_in_a_warning(text):
    text, warnings = f"So {text} it is", []
    spans = [word.span for piece in front_end().pieces(text, warnings) for word in piece.words]
    if re.search(r"\]\(|\$.*\$|<.*>|===|\$[A-Z]{2}|[ÂÃâ]|\\[nru]", text, re.DOTALL):
        return  # a link, a formula, a tag, a rule, a ticker, a wrong encoding or an escape
    for place, character in enumerate(text):
        if unicodedata.category(character)[0] in "LNS" and character not in LAYOUT:
            is_spoken = any(start <= place < end for start, end in spans)
            assert is_spoken or repr(character)[1:-1] in "".join(warnings), character


@SEEDED
@given(
    st.sampled_from(["x", "n", "2x", "(x + 1)", "12", "3.5", "x²"]),
    st.sampled_from([*"-−+*/^<>=%&#~@×÷±≤≠∈→⊂∘⨁", "**", "<=", "!="]),
    st.sampled_from(["y", "2", "40", "(y + 2)", "2y"]),
    st.sampled_from(["{} {} {}", "{}{}{}"]),
)
def test_a_sign_between_terms_changes_the_speech_or_the_warnings(left, sign, right, layout):
    text = f"Then z = {layout.format(left, sign, right)} holds."
    without = f"Then z = {left} {right} holds."
    assert said(text).replace(",", "") != said(without).replace(",", "") or warnings_for(text)


@pytest.mark.parametrize(
    ("reading", "lost"),
    [("five", "−%"), ("minus five", "%"), ("minus percent", "5"), (Gap(), "−5%")],
)
def test_a_rule_that_loses_a_sign_cannot_do_so_unseen(reading, lost):
    warnings = []
    scanner = EnglishScanner([rule("−", "−5%")(lambda _: reading), *PLAIN_RULES])
    scanner.scan(Portion.whole("−5%"), warnings)
    assert warnings == [f"Could not speak {lost!r}; it was left out."]


@pytest.mark.parametrize(
    "text",
    [
        "## Plan\n\n- **Buy** _tea_, `now`\n- [x] rest\n\n> A well-known quote\n\n---"
        "\n\n| a | b |\n|--|--|",
        "“Well,” she said — it's 5–10% (or so); pre- and post-war <b>ones</b>…",
    ],
)
def test_layout_needs_no_warning(text):
    assert not warnings_for(text)
