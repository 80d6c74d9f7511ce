"""Runs of letters: words, initialisms, abbreviations and addresses."""

import re
import unicodedata
from collections.abc import Callable

from melserve.models.text import web
from melserve.models.text.european.grammar import CAPITAL, Grammar
from melserve.models.text.european.rules.patterns import LETTER, abbreviated, key_of, word_after
from melserve.models.text.rule import Match, Reading, Rule, after, before, rule, word_before
from melserve.models.text.words import GIVEN

IsWord = Callable[[str], bool]

_VOWEL = "[aeiouyà-æè-ïò-öø-ýœ]"
_PRONOUNCEABLE = re.compile(rf"(?:[^\W\d]?[lr]?{_VOWEL}{{1,2}}[^\W\d]??){{2,}}[^\W\d]?")
_CAMEL_JOINT = re.compile(rf"(?<=[a-zß-ÿ])(?={CAPITAL})|(?<={CAPITAL}{{2}})(?={CAPITAL}[a-z]{{2}})")
_RUN = rf"{LETTER}(?:{LETTER}|[\u0300-\u036f\u00ad\u200c\u200d\u2060]|['’ʼ](?={LETTER})){{0,62}}+"
_ELISION = r"(?:['’](?=\d))?"  # l'11 settembre
_LONGEST_INITIALISM = 6


def _spell(letters: str) -> str:
    return " ".join(f"{letter.upper()[0]}." for letter in letters if letter.isalpha())


def _say_word(grammar: Grammar, is_word: IsWord, written: str, is_shouted: bool = False) -> str:
    lower = written.lower()
    head, apostrophe, tail = written.partition("'")
    if apostrophe and len(tail) > 1 and tail.isupper() and not is_shouted:  # l'ADN
        said = _say_word(grammar, is_word, tail)
        return f"{head}' {said}" if "." in said else written
    if not apostrophe and not re.search(_VOWEL, lower) and lower.isascii() and len(lower) <= 8:
        return _spell(written)
    if written.isupper() and not apostrophe and len(written) <= _LONGEST_INITIALISM:
        is_listed = lower in grammar.facts.words.spelled.split()
        is_known = is_word(lower) and (is_shouted or len(lower) > 3)
        if is_listed or not (is_known or (len(lower) > 3 and _PRONOUNCEABLE.fullmatch(lower))):
            return _spell(written)
    if len(parts := _CAMEL_JOINT.split(written)) > 1 and not is_word(lower):
        return " ".join(_say_word(grammar, is_word, part) for part in parts)
    return written


def addresses(grammar: Grammar, is_word: IsWord) -> list[Rule]:
    signs = grammar.facts.signs

    def say_part(part: Match) -> str:
        if not part[0].isalpha():
            return grammar.digits(part[0]) or signs.get(part[0], "")
        if len(part[0]) <= 2:
            return _spell(part[0])
        return _say_word(grammar, is_word, part[0])

    def say(address: str) -> str:
        return " ".join(map(say_part, re.finditer(r"[A-Za-z]{1,40}|.", address.rstrip("/"))))

    return [web.address(say, "|at|be|br|ch|es|it|lu|mx|nl|pt"), web.path(say)]


def _abbreviation(table: dict[str, str], dot: str, following: str = "") -> Rule:
    forms = {form: said for written, said in table.items() for form in written.split("|")}
    forms = {form[0].upper() + form[1:]: said for form, said in forms.items() if form[2:]} | forms
    spoken = {key_of(form): said for form, said in forms.items()}
    first = f"[{re.escape(''.join({form[0] for form in forms}))}]"
    pattern = rf"(?<![^\W\d]){abbreviated(forms, dot)}{following}"
    return rule(first, pattern)(lambda match: spoken[key_of(match[0])])


def rules(grammar: Grammar, is_word: IsWord) -> list[Rule]:
    listed, one_letter_words = grammar.facts.abbreviations, grammar.facts.words.one_letter.split()

    @rule(
        CAPITAL,
        rf"(?<!\w)(?:(?:{CAPITAL}\.){{1,8}}{CAPITAL}(?!\w){grammar.dot}"
        rf"|{CAPITAL}\.(?= ?{CAPITAL}))",
    )
    def initials(match: Match) -> Reading:
        ends_sentence = len(match[0]) == 2 and word_before(match).lower() in grammar.labels
        return None if ends_sentence else _spell(match[0])

    @rule(LETTER, rf"(?<!-)(?:{LETTER}{{1,2}}['’])?{LETTER}{{1,20}}+(?:-{LETTER}{{1,20}}+){{1,3}}+")
    def hyphenated(match: Match) -> Reading:
        written = match[0].replace("’", "'")
        return written if is_word(written.lower()) and not written.isupper() else None

    @rule(LETTER, _RUN + _ELISION)
    def word(match: Match) -> Reading:
        written = unicodedata.normalize("NFC", re.sub("[\u00ad\u200c\u200d\u2060]", "", match[0]))
        written, neighbours = re.sub("[’ʼ]", "'", written), (word_before(match), word_after(match))
        if len(written) == 1:
            is_apart = not (before(match, 1) + after(match, 1)).strip(' ¿¡("“«*\n')
            is_label = written.isupper() and neighbours[0].isalpha() and not neighbours[0].isupper()
            is_one = written.lower() in one_letter_words and (is_apart or written.islower())
            return written if is_one and not is_label else _spell(written)
        is_shouted = any(
            own.strip(",.!?").isupper() and is_word(own.strip(",.!?").lower()) for own in neighbours
        )
        return _say_word(grammar, is_word, written, is_shouted)

    @rule(r"\.", r"(?<=\w)\.(?=,| [a-zß-ÿ])")
    def dot_within_sentence(match: Match) -> Reading:
        """That of a section's number, or of an abbreviation that the tables lack."""
        ahead = re.split(r"\W", before(match, 12))[-1].lower()
        return "" if len(ahead) == 1 or (len(ahead) < 6 and not is_word(ahead)) else None

    return [
        dot_within_sentence,
        _abbreviation(listed.before_number, r"(?:\.|(?<=[Nn]r)|(?<=ca))", r"(?= ?\d)"),
        _abbreviation(listed.others, rf"(?=\.){grammar.dot}"),
        _abbreviation(
            listed.titles, r"(?:\.|(?<=\w\w))", rf"(?= ?[*_]{{0,3}}(?:{LETTER}|{GIVEN}))"
        ),
        rule("[x×]", r"(?:(?<=\d)|(?<=\d ))[x×](?= ?\d)")(lambda _: grammar.terms.by),
        initials,
        hyphenated,
        word,
    ]
