"""Runs of letters: words, acronyms, single letters and names in code."""

import re

from anyascii import anyascii

from melserve.models.text.en.dictionary import dictionary
from melserve.models.text.en.meaning import name_of
from melserve.models.text.en.numbers import digits, label
from melserve.models.text.en.rules.context import NAME_DOT, is_maths, word_after
from melserve.models.text.en.tables import read_table
from melserve.models.text.rule import END, Match, Reading, after, before, rule, word_before
from melserve.models.text.tables import word_set

# Latin letters, with their accented, ligature, full-width and mathematical forms.
LETTER = r"[A-Za-zÀ-ÖØ-öø-ɏḀ-ỿﬀ-ﬆＡ-Ｚａ-ｚ\U0001d400-\U0001d6a3]"
_INNER = r"[\u0300-\u036f\u00ad\u200c\u200d\u2060]"  # accents and invisible joiners
_APOSTROPHE = rf"['’ʼ](?![sS]{END})(?={LETTER})"

SIGNS = {sign: row[1] for row in read_table("signs") for sign in row[0].split()}
# In an address or a code, where each character counts.
SIGN_NAMES = SIGNS | {
    ".": "dot", ":": "colon", "&": "ampersand", "?": "question mark", ",": "comma",
    "!": "exclamation mark",
}  # fmt: skip

# Spelled in any case, although the dictionary or their shape says otherwise.
_ALWAYS_SPELLED = word_set("""
    abc ai aol api aws ceo cia cli cpu dna eu faq fbi gpu ibm io ip iq os otp ui uk uri url usa usb
    utc utf uuid ux
""")
_SPELLED_IN_CAPITALS = word_set("""
    ACLU ADA ADHD AM AMA ATM CEO DOD DOE EOF ER ERA ESA EST ETA IBAN ID IDE IEEE IMDB IOU IRA IT LA
    LED NAACP NCAA NYPD NYSE OEM PA POS ROI SAT SEC SOS SUV UAE UCLA UFO UN UPS US USDA WHO BAE CAO
""")
_SHORT_WORDS = word_set("""
    ago ah all am an and any are as at bad be big but by did do due far few for fun go got had has
    he her hey hi him his hot how if in is it its me men my new no nor not now of off oh ok old on
    or our out own per raw sad she so the to too try two up us via was we who why wow yes yet you
""")
_NEVER_WORDS = word_set("ada ama atm doe epa esa eta ira irs oem roi sec sos suv uae ufo ups")
_WITHOUT_VOWELS = re.compile(r"h+m+|m+h+m+|mmm+|s+h+|ps+t|[bg]rr+|tsk|pf+t|nth|zzz+")
_ONSET = r"(?:[bcfgp][lr]?|[dt]r?|[cpstw]h|s[cklmnptw]?|s[cpt]r|[hjklmnqrvwyz])"
_PRONOUNCEABLE = re.compile(
    rf"(?:{_ONSET}|(?=[aeiou][^aeiou][aeiou]|.{{6}}))[aeiouy]{{1,2}}"
    r"(?:[^aeiouy]{1,3}[aeiouy]{1,2})*(?:[^aeiouy]|[lnrs][dfgkpt]|ck|[cst]h|ll|ss|ct|ft)?s?"
)
_CAMEL_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|(?:Mc|[A-Z]')?[A-Z]?[a-z][a-z']*")
_FORMULA = re.compile(r"(?:[A-Z][a-z]?){1,4}(?:[₀-₉⁺⁻].?|[²³][⁺⁻])", re.DOTALL)  # CO₂, Ca²⁺
_RUN = re.compile(r"[A-Za-z]{1,30}|\d{1,30}")
_STRETCHED = re.compile(r"([a-z])\1\1+")
_LETTER_LABELS = word_set("""
    an appendix class column exhibit figure gate gen grade group hepatitis letter model option part
    plan point row section series side team the type vitamin
""")
_BEFORE_US = word_set("""
    ASK BRING CALL CONTACT EMAIL FIND FOLLOW GAVE GIVE HEAR HELP JOIN LEAVE LET LIKE LOVE MAKE MEET
    MESSAGE PAY RATE SAVE SEE SEND SHOW STOP SUPPORT TELL TEXT TOLD TRUST TRY VISIT WATCH
""")
_PREPOSITIONS = word_set("ABOUT AMONG AT BETWEEN FOR FROM OF TO WITH WITHOUT")
_AFTER_US = word_set("ALL AND ARE AT FOR HERE IF IN NOW ON TO TODAY") | {""}
_AFTER_INITIALISM = word_set("""
    ARMY CHIEF DECLARES DEPARTMENT DOLLAR ECONOMY FIRMS FORCES GOVERNMENT JOBS MARKET MILITARY NAVY
    OFFICIALS OUTAGE SCORES SECTOR STAFF SYSTEMS TROOPS URGES WARNS WORKERS
""")
_NEVER_AFTER_ARTICLE = word_set("and are at for has in is of on or through to versus vs was with")


def spell(letters: str) -> str:
    return " ".join(f"{letter}." for letter in letters.upper() if letter.isalpha())


def say_characters(text: str) -> str:
    names = (
        digits(character)
        or spell(anyascii(character) if re.match(LETTER, character) else "")
        or SIGN_NAMES.get(character)
        or name_of(character)
        for character in "".join(text.split())
    )
    return " ".join(names)


def say_keys(written: str) -> str:
    """A telephone number or a run of keys, with a pause after each group."""
    groups = re.findall(r"\+?[\w*#]+", written)
    return ", ".join(
        "eight hundred"
        if group == "800" and place < 2 and len(groups) > 1
        else say_characters(group).replace("hash", "pound")
        for place, group in enumerate(groups)
    )


def say_word(written: str) -> str:
    """An ASCII word out of context: as it is, letter by letter, or in its parts."""
    lower = written.lower()
    if len(written) == 1:
        return spell(written)
    if written.isupper():
        return spell(written) if _is_initialism(written) else written
    if written[-1] == "s" and len(written) > 2 and written[:-1].isupper():
        return say_word(written[:-1]) + "s" if lower not in _ALWAYS_SPELLED else spell(written)
    if lower in _ALWAYS_SPELLED or _has_no_vowel(lower):
        return spell(written)
    if lower in dictionary():
        return written
    if not written[1:].islower() and len(parts := _CAMEL_PART.findall(written)) > 1:
        return " ".join(map(say_word, parts))
    return _unstretched(written) if len(written) > 2 else spell(written)


def say_code(written: str) -> str:
    """Letters and digits that run together, as in a serial number."""
    runs = _RUN.findall(written)
    return " ".join(label(run) if run.isdecimal() else say_word(run) for run in runs)


def _has_no_vowel(lower: str) -> bool:
    if not set("aeiouy'").isdisjoint(lower):
        return False
    return not _WITHOUT_VOWELS.fullmatch(lower) and not dictionary().is_added(lower)


def _is_initialism(capitals: str) -> bool:
    lower = capitals.lower()
    if capitals in _SPELLED_IN_CAPITALS or lower in _ALWAYS_SPELLED or _has_no_vowel(lower):
        return True
    if lower in _SHORT_WORDS or "'" in lower or dictionary().is_added(lower):
        return False
    if len(lower) <= 3:
        # The dictionary is full of short names and abbreviations; a real word has a plural.
        plural = lower + ("es" if lower[-1] in "sx" else "s")
        return len(lower) == 2 or not (lower in dictionary() and plural in dictionary())
    return lower not in dictionary() and len(lower) < 8 and not _PRONOUNCEABLE.fullmatch(lower)


def _unstretched(written: str) -> str:
    """Finds the word in "sooo" and "cooool"."""
    single, double = (_STRETCHED.sub(r"\1" * count, written) for count in (1, 2))
    words = (single, double) if written[-1] == written[-2] else (double, single)
    return next((word for word in words if word[1:] and word.lower() in dictionary()), written)


def _is_short_word(lower: str) -> bool:
    is_initialism = lower in _ALWAYS_SPELLED or _has_no_vowel(lower) or lower in _NEVER_WORDS
    return lower in _SHORT_WORDS or (
        len(lower) == 3 and lower in dictionary() and not is_initialism
    )


def _is_shouted(match: Match) -> bool:
    """Whether a neighbour is an ordinary word in capitals, as in "HELP US"."""
    neighbours = (word_before(match), word_after(match))
    return any(
        len(word) > 1 and word.isupper() and word.isalpha() and not _is_initialism(word)
        for word in neighbours
    ) and not any(word.islower() for word in neighbours)


def _is_initialism_in_headline(match: Match) -> bool:
    """Where all is in capitals, only its place tells "US" from "us"."""
    previous, following = word_before(match).upper(), word_after(match).upper()
    if match[0] == "US":
        is_object = previous in _BEFORE_US or (previous in _PREPOSITIONS and following in _AFTER_US)
        return not is_object or following in _AFTER_INITIALISM
    return (
        match[0] in ("IT", "WHO", "SAT", "LED")
        and following in _AFTER_INITIALISM
        and previous not in ("MAN", "WOMAN")
    )


def _is_product(match: Match) -> bool:
    """F = ma"""
    is_short = len(match[0]) == 2 and match[0].islower() and match[0] not in _SHORT_WORDS | {"pi"}
    return (
        is_short
        and bool(re.search(r"(?:\b[A-Za-z] = |[+−] |\d)\Z", before(match, 5)))
        and is_maths(match)
    )


def _is_letter_a(match: Match) -> bool:
    is_capital, previous, following = match[0] == "A", word_before(match), word_after(match)
    behind, ahead = before(match, 1), after(match, 6).lstrip("*_")
    if behind.isdecimal() or behind == "&" or following in _NEVER_AFTER_ARTICLE:
        return True
    if re.match(r" ?[-+=<>*/&]=? | ?[+=^²³×−≠≤≥∈⊂⊆∪∩]|[<>*/₀-ₜ]", ahead) or (
        re.search(r"[=+/×−^] ?\Z|\(\Z(?<=^\()", before(match, 2)) and not following
    ):
        return True
    if before(match, 1) == "(" and ahead[:1] == ")":
        return True
    if not re.match(r"\s|\.\.|…", ahead):  # no noun follows, except in "once-a-day"
        return is_capital or not (previous.isalpha() or behind == "-" == ahead[:1])
    is_mid_sentence = previous.isalpha() and (previous.islower() or following.islower())
    return is_capital and (is_mid_sentence or previous.lower() in _LETTER_LABELS)


@rule(LETTER, rf"{LETTER}(?:{LETTER}|{_INNER}|{_APOSTROPHE}){{0,29}}")
def word(match: Match) -> Reading:
    written = match[0]
    if not written.isascii():
        if dictionary().is_added(written.lower()):  # résumé is not resume
            return written
        written = re.sub(r"[^A-Za-z']", "", anyascii(written))
        if not written:
            return None
    if written == "I" or (written in "aA" and not _is_letter_a(match)):
        return written
    if _FORMULA.fullmatch(written + after(match, 2)) or _is_product(match):
        return spell(written)
    if after(match, 1) == "&" and written.isupper() and len(written) <= 2:  # AT&T
        return spell(written)
    is_word_in_capitals = written.isupper() and _is_short_word(written.lower())
    if is_word_in_capitals and _is_shouted(match) and not _is_initialism_in_headline(match):
        return written
    return say_word(written)


@rule("[A-Za-z]", rf"(?:[A-Za-z]\.){{1,9}}[A-Za-z]{END}{NAME_DOT}")
def dotted_initialism(match: Match) -> Reading:
    return spell(match[0])


@rule("[A-Z]", rf"(?<![\w&/°-])[A-Z](?=\. ?[A-Z]){NAME_DOT}")
def initial(match: Match) -> Reading:
    previous = word_before(match)
    ends_sentence = previous.lower() in _LETTER_LABELS or (
        match[0][0] == "I" and previous.islower()
    )
    return None if ends_sentence else spell(match[0])
