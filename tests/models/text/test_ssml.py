from contextlib import suppress
from dataclasses import astuple
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from melserve.models.errors import InputError
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config
from melserve.models.text.words import Prosody
from tests.models.text.speaking import front_end, phones, pieces, said, shown, warnings_for, words


def speak(body):
    return f"<speak>{body}</speak>"


def say_as(kind, text, extra=""):
    return f'<say-as interpret-as="{kind}" {extra}>{text}</say-as>'


@pytest.mark.parametrize(
    ("body", "spoken"),
    [
        ("<p><s>One</s><s>Two\n\nmore</s></p>Three", "One. | Two more. | Three"),
        ("Dr. <sub alias='Who 2'>W</sub>'s box", "doctor Who two's box"),
        ("a <!-- hidden --> cat <![CDATA[& dog]]>", "a cat and dog"),
        (say_as("characters", "ab1"), "A B one"),
        (say_as("cardinal", "1984"), "one thousand nine hundred and eighty four"),
        (say_as("ordinal", "3"), "third"),
        (say_as("digits", "12"), "one two"),
        (say_as("telephone", "55-12"), "five five, one two"),
        (say_as("date", "1/2/2020", 'format="dmy"'), "February first twenty twenty"),
        (say_as("time", "1:30pm"), "one thirty P M"),
        (say_as("time", "1'21\""), "one minute and twenty one seconds"),
        (say_as("duration", "5:30", 'format="h:m"'), "five hours and thirty minutes"),
        (
            say_as("date", "20261231", 'format="yyyymmdd"'),
            "December thirty first twenty twenty six",
        ),
        (say_as("fraction", "3+1/2"), "three and a half"),
        (say_as("telephone", "*69#"), "star six nine pound"),
        (say_as("telephone", "5551x23"), "five five five one, extension two three"),
        ("Oh " + say_as("expletive", "darn"), "Oh beep"),
        ("AT&T.&nbsp;So a < b", "A T and T. | So A less than B"),
        ("un<emphasis>believ</emphasis>able", "unbelievable"),
        (
            '<lang xml:lang="en-GB">3/4/2026</lang>, 3/4/2026',
            "the third of April twenty twenty six, March fourth twenty twenty six",
        ),
    ],
)
def test_reading(body, spoken):
    assert said(speak(body)) == spoken


def test_a_declaration_and_namespace_are_accepted_and_other_tags_are_text():
    head = '\n<!-- 12 --><?xml version="1.0"?><speak version="1.1" xmlns="urn:x" xml:lang="en-US">'
    assert said(head + "Hi</speak>") == "Hi"
    assert said("<speaker> Hi") == "speaker Hi"


def test_breaks_set_the_pause():
    body = (
        '<break time="1s"/>One <break time="250ms"/>two<break time="2s"/>. Three<break time="3s"/>'
    )
    parts = pieces(speak(body))
    assert [(shown(piece), piece.pause) for piece in parts] == [
        ("One,", 1), ("two.", 0.25), ("Three.", 2), ("", 3),
    ]  # fmt: skip
    assert parts[-1].tokens == []


def test_prosody_nests_and_makes_no_pause():
    body = 'so a <prosody rate="50%" pitch="+12st">big <prosody rate="x-slow" volume="+100%">cat'
    [piece] = pieces(speak(body + "</prosody></prosody>!"))
    assert piece.tokens == pieces("so a big cat!")[0].tokens
    assert piece.prosody == piece.words[0].prosody == Prosody()
    assert astuple(piece.words[-1].prosody) == pytest.approx((0.25, 2, 2))


@pytest.mark.parametrize(
    ("element", "factors"),
    [
        ('prosody rate="+10%" pitch="+20Hz" volume="75"', (1.1, 1.1, 0.75)),
        ('prosody rate="0%" pitch="0%" volume="+0dB"', (1, 1, 1)),
        ('prosody rate="1.5" pitch="5%" volume="-10"', (1.5, 1.05, 0.9)),
        ('prosody xmlns:mstts="x" rate="50%"', (1.5, 1, 1)),
        ('prosody rate="500%"', (4, 1, 1)),
        ('emphasis level="strong"', (0.8, 1.12, 1.4)),
    ],
)
@pytest.mark.parametrize("wrap", [speak, str])
def test_the_vendors_factors(element, factors, wrap):
    before, inside, after = words(wrap(f"one <{element}>two</{element.split()[0]}> three"))
    assert before.prosody == after.prosody == Prosody()
    assert astuple(inside.prosody) == pytest.approx(factors)


@pytest.mark.parametrize(
    "element",
    [
        'phoneme ph="ˈtɛst"',
        'phoneme alphabet="arpabet" ph="T EH S T"',
        "phoneme alphabet='x-sampa' ph='\"tEst'",
        'phoneme alphabet="sapi" ph="t eh s t 1"',
    ],
)
def test_phonemes_need_a_voice_that_reads_them(element):
    text, warnings = speak(f"<{element}>exam</phoneme>"), []
    assert phones(text) == ["T EH1 S T"]
    assert [shown(piece) for piece in front_end("characters").pieces(text, warnings)] == ["exam."]
    assert "respelling" in warnings[0]


def test_a_role_chooses_a_homograph():
    assert phones(speak('I <w role="amazon:VBD">read</w> it'))[1] == "R EH1 D"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            '<audio src="http://127.0.0.1:1/a.mp3"><desc>a bell</desc>Hi</audio>',
            "nothing is fetched",
        ),
        ('<amazon:effect name="whispered">Hi</amazon:effect>', "<amazon:effect>"),
        ('<mstts:silence type="Leading" value="1s"/>Hi', "<mstts:silence>"),
        ("<par><media><speak>Hi</speak></media></par>", "<par>"),
        ('<prosody contour="x">Hi</prosody>', "'contour'"),
        ('<prosody pitch="200Hz">Hi</prosody>', "absolute pitch"),
        ('<lang xml:lang="fr-FR">Hi</lang>', "does not speak 'fr-fr'"),
        ('<voice name="Joanna">Hi</voice>', "no speaker fits 'Joanna'"),
        ('<phoneme ph="ʘ">Hi</phoneme>', "not an IPA symbol"),
        ('<sub alias="a"><s>Hi</s></sub>', "only text"),
        ('Hi<break time="21s"/>', "cut to 20s"),
        (say_as("chess", "Hi"), "'chess' is not supported"),
    ],
)
@pytest.mark.parametrize("wrap", [speak, str])
def test_what_cannot_be_done_is_passed_over_with_a_warning(body, cause, wrap):
    assert [word.text for word in words(wrap(body))] == ["Hi"]
    assert cause in warnings_for(wrap(body))[0]


def test_a_fault_among_plain_text_is_a_warning():
    text = 'Go <prosody rate="brisk">on</prosody> <sub alias="">now</sub></voice>'
    assert said(text) == "Go on now"
    assert len(warnings_for(text)) == 2


@pytest.mark.parametrize("wrap", [speak, str])
def test_a_mark_goes_with_the_next_word_or_ends_a_silence(wrap):
    a, b, c, d, e = (f'<mark name="{name}"/>' for name in "abcde")
    body = f'{a}Dr. {b} Lee is in.{c}<break time="1s"/><bookmark mark="x"/>Go {d}on.<break/>{e}'
    assert [(shown(piece), piece.pause, piece.bookmarks) for piece in pieces(wrap(body))] == [
        ("doctor Lee is in.", 0, [("a", 0), ("b", 1)]),
        ("", 0, [("c", 0)]),
        ("Go on.", 1, [("x", 0), ("d", 1)]),
        ("", 0.35, [("e", 0)]),
    ]


def test_marks_stay_with_their_words_when_a_sentence_is_cut():
    parts = pieces(speak("".join(f'<mark name="w{n}"/>word ' for n in range(200))), max_tokens=40)
    places = [(name, piece.words[index]) for piece in parts for name, index in piece.bookmarks]
    assert places == [(f"w{n}", word) for n, word in enumerate(w for p in parts for w in p.words)]


def test_a_voice_chooses_a_speaker_for_its_text():
    voice = front_end().with_speakers(lambda wanted: {"male": "Bo"}.get(wanted.gender))
    text = speak('One <voice gender="male">two <voice name="x">three.</voice></voice> Four')
    assert [(shown(piece), piece.speaker) for piece in voice.pieces(text, [])] == [
        ("One,", None), ("two three.", "Bo"), ("Four.", None),
    ]  # fmt: skip


def test_a_voice_of_another_language_takes_it_too():
    voice, warnings = FrontEnd(new_text_config("characters", "de", "ejna")), []
    text = '<speak xml:lang="de-DE">ja<break time="1s"/>na</speak>'
    assert [(shown(p), p.pause) for p in voice.pieces(text, warnings)] == [("ja,", 0), ("na.", 1)]
    assert not warnings


def test_spans_count_characters_of_the_source():
    text = " " + speak(
        "🎉 é\r\ncaf&#233; &amp; <sub alias='two words'>ab</sub> <![CDATA[the end]]>"
    )
    spans = [text[slice(*word.span)] for word in words(text)]
    assert spans == ["é", "caf&#233;", "&amp;", "ab", "ab", "the", "end"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<p>", "malformed"),
        ("\ud800", "malformed"),
        ('<prosody rate="brisk">a</prosody>', "must be like"),
        ('<emphasis level="max">a</emphasis>', "level must be"),
        ('<break time="-1s"/>', "must be like"),
        ('<break time="10s"/>' * 61, "at most 600s"),
        ("<p>" * 32 + "</p>" * 32, "32 deep"),
        ("<sub>a</sub>", "alias is required"),
        ("<mark/>", "name is required"),
    ],
)
def test_a_late_fault_is_refused_before_the_first_piece(body, cause):
    with pytest.raises(InputError, match=cause):
        next(front_end().pieces(speak("One. Two. Three. " + body), []))


def test_a_doctype_and_a_text_of_breaks_alone_are_refused():
    with pytest.raises(InputError, match="DOCTYPE"):
        pieces('<!DOCTYPE speak [<!ENTITY a "b">]>' + speak("&a;"))
    with pytest.raises(InputError, match="nothing to speak"):
        pieces(speak("<break/>"))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.sampled_from(["break time", "prosody rate", "prosody pitch", "phoneme ph", "sub alias"]),
    st.text("019.+-%stmdBˈaə/ ", max_size=6),
    st.sampled_from(["characters", "cardinal", "ordinal", "telephone", "date"]),
    st.text("019,.-/+aé🎉 ", max_size=8),
)
def test_any_value_is_spoken_or_refused(element, value, kind, content):
    first = f"<{element}={quoteattr(value)}>a</{element.split()[0]}>"
    for body in (first, say_as(kind, content, 'format="md"')):
        with suppress(InputError):
            assert all(0 <= word.span[0] < word.span[1] for word in words(speak(body)))
