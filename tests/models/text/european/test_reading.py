import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.text.european.reading import CODES, front_end, misread, pieces, said
from tests.models.text.test_fragments import JOINTS, check

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=400)
SIGNS = (*"$€%°º-–−+=/:.,?!()[]*#|<>&@'\"_^~½²₂٣①01aAIxXlhßİéя√🎉   \n\u0301\0",)
FORMS = (
    "12", "007", "1999", "1.000", "10 000", "3,5", "3.5", "14:00", "24.12.", "1/2", "kg", "Mio.",
    "er", "Mai", "mar.", "am ", "Code ", "XIV", "Uhr", "l'", "www", ".de", "9" * 40, "R$", "Euro",
)  # fmt: skip
PHRASES = [
    "Dr. Weiß zahlte am 3. Okt. 2020 ca. 40,25 €.", "Vom 2. bis 9. August", "Er wurde 40.", "z. B.",
    "Danach kam Ludwig XIV. zum 2. Mal", "1. Punkt", "## Titel", "Mo. - Fr. 8.30 bis 12.00 Uhr",
    "le 1er janv. 2024 à 14h30", "EE. UU.", "a las 3 p. m.", "+49 (0) 30 / 12 34 56", "usw.",
    '<say-as interpret-as="ordinal">3</say-as>', "[a](https://a.de)", "2 Std.", "3.", "Die", "5",
    "und so weiter " * 25, "„Warum?“, fragte sie.", "Hauptstr.", "80331 München", "Mio.", "€",
]  # fmt: skip


@pytest.mark.parametrize("code", CODES)
def test_numbers_dates_and_money(code):
    count, wrong = misread(code)
    assert count >= (100 if code == "de" else 30)
    assert wrong == (["O jogo acabou dois por um"] if code == "pt" else [])


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "## Plan\n1. **Tee**\n- [x] [Bad](a.de)", "Plan. | eins, Tee. | erledigt, Bad"),
        ("de", "3. Mai war schön.\n3. den Müll", "dritter Mai war schön. | drei, den Müll"),
        ("de", "max@web.de/hilfe", "max at web Punkt D E Schrägstrich hilfe"),
        ("de", "Dr. A. Roth, z.B. Obst", "Doktor A Roth, zum Beispiel Obst"),
        ("de", "Obst usw. Das ist es", "Obst und so weiter. | Das ist es"),
        ("de", "Die EU, die NATO. DAS IST GUT", "Die E U, die NATO. | DAS IST GUT"),
        ("de", "Hauptstr. 5a, Lehrer*innen", "Hauptstraße fünf A, Lehrer innen"),
        ("de", "20 - 5 = 15, CO₂", "zwanzig minus fünf gleich fünfzehn, C O zwei"),
        ("de", "Mit Heinrich VIII. kam sie", "Mit Heinrich dem achten kam sie"),
        ("de-CH", "1’234.50 CHF", "eintausendzweihundertvierunddreissig Franken fünfzig"),
        ("de", "3 Bio Eier, 1,5 Pfund", "drei Bio Eier, eins Komma fünf Pfund"),
        ("de", "2 Bio. €", "zwei Billionen Euro"),
        ("it", "Nel 2020 ha vinto 2 ha di terra", "Nel duemilaventi ha vinto due ettari di terra"),
        ("de", "Jeder 5. Deutsche", "Jeder fünfte Deutsche"),
        ("de", "300-22, 2h30min", "dreihundert zweiundzwanzig, zwei Stunden dreißig Minuten"),
        ("es", "El 1 es mío", "El uno es mío"),
        ("de-XX", "3,5", "drei Komma fünf"),
        ("es", "1/2 hora", "media hora"),
        ("es-MX", "$1,200 y 3.5", "mil doscientos pesos mexicanos y tres punto cinco"),
        ("fr", "Ils sont 3 l'ont vu, l'ADN", "Ils sont trois l'ont vu, l' A D N"),
        ("fr-BE", "75", "septante cinq"),
        ("it", "L'11 maggio", "L' undici maggio"),
        ("pt-PT", "16", "dezasseis"),
    ],
)  # fmt: skip
def test_other_forms(language, text, expected):
    assert said(language, text) == expected


@pytest.mark.parametrize(
    ("attributes", "text", "expected"),
    [
        ('"ordinal"', "3", "dritten"),
        ('"date" format="mdy"', "5/1/2020", "ersten Mai zweitausendzwanzig"),
        ('"date" format="yyyymmdd"', "20011203", "dritten Dezember zweitausendeins"),
        ('"date" format="dm"', "1.5.", "ersten Mai"),
        ('"characters"', "Ab1-", "A B eins Bindestrich"),
        ('"digits"', "120", "eins zwei null"),
        ('"telephone"', "+49 30", "plus vier neun, drei null"),
        ('"cardinal"', "1984", "eintausendneunhundertvierundachtzig"),
        ('"fraction"', "1+3/4", "ein drei viertel"),
        ('"duration" format="h:m"', "1:21", "eine Stunde einundzwanzig Minuten"),
        ('"bleep"', "Mist", "piep"),
    ],
)  # fmt: skip
def test_say_as(attributes, text, expected):
    document = f"<speak>am <say-as interpret-as={attributes}>{text}</say-as></speak>"
    assert said("de", document) == f"am {expected}"


@pytest.mark.parametrize("code", CODES)
def test_say_as_and_addresses_need_no_warning(code):
    kinds = {"ordinal": "3", "characters": "a1@", 'date" format="ymd': "2020-5-2", "time": "1'5\""}
    text = " ".join(f'<say-as interpret-as="{kind}">{own}</say-as>' for kind, own in kinds.items())
    spoken = said(code, f"{text} https://www.info.org/7?a=b", warnings=(warnings := []))
    assert not re.search(r"[\d@/]", spoken) and len(spoken.split()) > 28
    assert not [warning for warning in warnings if not warning.startswith("Guessed")]


@SEEDED
@given(
    st.sampled_from(CODES),
    st.lists(st.sampled_from(SIGNS + FORMS), max_size=10).map("".join) | st.text(max_size=12),
)
def test_a_letter_digit_or_symbol_is_in_a_word_or_in_a_warning(code, text):
    text, warnings = f"Also {text} ok", []
    spans = [word.span for piece in pieces(code, text, warnings) for word in piece.words]
    if re.search(r"\]\(|<.*>|===|~~|[ÂÃâ]", text, re.DOTALL):
        return  # a link, a tag, a rule or a wrong encoding
    for place, character in enumerate(text):
        if unicodedata.category(character)[0] in "LNS" and character not in ">|`´ʼ®™":
            is_spoken = any(start <= place < end for start, end in spans)
            assert is_spoken or repr(character)[1:-1] in "".join(warnings), character


@settings(SEEDED, max_examples=150)
@given(
    st.sampled_from(("de", "de", *CODES)),
    st.lists(st.tuples(st.sampled_from(PHRASES), st.sampled_from(JOINTS)), max_size=10),
    st.integers(0, 99),
)
def test_random_fragments_give_the_whole_texts_pieces_and_offsets(code, parts, seed):
    check(front_end(code), "".join(map("".join, parts)) + " das Ende", seed)
