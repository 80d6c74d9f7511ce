"""Numbers, dates, times and amounts in words, from the CLDR and a language's facts.

`before` is the text ahead of a form, and `noun` is the word that follows it, if any.
"""

import re
from decimal import Decimal
from functools import lru_cache

from babel import Locale, UnknownLocaleError, numbers, units
from unicode_rbnf import RbnfEngine

from melserve.models.text.european.facts import Facts, Noun, data_file
from melserve.models.text.rule import CLOSERS, Rule
from melserve.models.text.tables import read_rows, word_set

MAX_DIGITS = 15
ORDINAL = "\u2063"  # follows a number that SSML says is an ordinal
CAPITAL = "[A-ZÀ-ÖØ-ÞŒ]"
_OTHER_CURRENCIES = (
    "ARS AUD BRL CAD CNY COP CZK DKK HUF INR MXN NOK NZD PLN RON RUB SEK TRY UAH ZAR"
)


def last_word(before: str) -> str:
    """In lower case, if only blanks follow it."""
    found = re.search(r"([^\W\d_]+)\.?[\s*_]+\Z", before[-30:])
    return found[1].lower() if found else ""


class Grammar:
    def __init__(self, facts: Facts, code: str, tag: str) -> None:
        self.facts, self.terms = facts, facts.numbers
        try:
            self._locale = Locale.parse(tag.replace("-", "_"))
        except (UnknownLocaleError, ValueError):  # a region that the CLDR does not list
            self._locale = Locale(code)
        is_regional = str(self._locale) in RbnfEngine.get_supported_languages()
        self._engine = RbnfEngine.for_language(str(self._locale) if is_regional else code)
        self.spell_out = lru_cache(maxsize=2048)(self._spell_out)
        self.decimal_sign = numbers.get_decimal_symbol(self._locale)
        self.months, self.short_months, self.weekdays, self.short_weekdays = (
            [names["format"][width][index] for index in sorted(names["format"][width])]
            for names in (self._locale.months, self._locale.days)
            for width in ("wide", "abbreviated")
        )
        words = facts.words
        self.labels = word_set(words.labels)
        self.function_words = word_set(
            f"{words.conjunctions} {words.prepositions} {words.determiners}"
        )
        self.units = self._units()
        self.currencies = self._currencies()
        opener = f"(?:{'|'.join(words.openers.split())})\\b" if words.openers else CAPITAL
        self.sentence_end = (
            rf"{CLOSERS}(?:[ \t\r]{{0,9}}(?:\Z|\n)|\s{{1,9}}[\"„“«¿¡(*]{{0,3}}{opener})"
        )
        self.dot = rf"(?:\.(?!\.|{self.sentence_end}))?"  # an abbreviation's, unless it is a stop

    def _units(self) -> dict[str, Noun]:
        def noun(unit: str) -> Noun:
            one, many = (units.format_unit(n, unit, "long", locale=self._locale) for n in (1, 2))
            return one.lstrip("1").strip(), many.lstrip("2").strip()

        shared = read_rows(data_file("european", "units.tsv"))
        listed = {form: unit for forms, unit in shared for form in forms.split()} | self.terms.units
        return {form: noun(own) if isinstance(own, str) else own for form, own in listed.items()}

    def _currencies(self) -> dict[str, tuple[str, ...]]:
        def noun(code: str) -> tuple[str, ...]:
            return tuple(numbers.get_currency_name(code, n, self._locale) for n in (1, 2))

        names = {code: noun(code) for code in _OTHER_CURRENCIES.split()}
        for forms, own in self.terms.currencies.items():
            names |= dict.fromkeys((*own[:2], *forms.split()), own)
        for code in numbers.get_territory_currencies(self._locale.territory or ""):
            if numbers.get_currency_symbol(code, self._locale) == "$":  # in Mexico, it is a peso
                names["$"] = names[code] = noun(code) + names["$"][2:]
        return names

    def own_rules(self) -> list[Rule]:
        """For forms that only this language has. They go ahead of those for numbers and words."""
        return []

    def _spell_out(self, number: int, rule_set: str = "numbering") -> str:
        text = self._engine.format_number(number, ruleset_names=[f"spellout-{rule_set}"]).text
        return text.replace("-", " ")

    def cardinal(self, number: int) -> str:
        return self.spell_out(number)

    def digits(self, written: str) -> str:
        return " ".join(self.cardinal(int(digit)) for digit in written if digit.isdecimal())

    def telephone(self, group: str) -> str:
        return self.digits(group)

    def is_feminine(self, noun: str) -> bool:
        return bool(re.fullmatch(self.terms.feminine, noun.lower().partition(" ")[0]))

    def is_counted(self, word: str) -> bool:
        return word not in self.function_words and bool(re.fullmatch(self.terms.counted, word))

    def count(self, number: int, noun: str, before: str = "") -> str:
        """As it agrees with its noun."""
        gender = "feminine" if self.is_feminine(noun) else "masculine"
        return self.spell_out(number, f"cardinal-{gender}")

    def number(self, whole: str, fraction: str = "", noun: str = "", before: str = "") -> str:
        if len(whole) > MAX_DIGITS or (len(whole) > 1 and not int(whole[0])):
            head = self.digits(whole)
        elif noun and not fraction:
            head = self.count(int(whole), noun, before)
        else:
            head = self.cardinal(int(whole))
        return f"{head} {self.decimal_name()} {self.decimals(fraction)}" if fraction else head

    def decimal_name(self) -> str:
        return self.facts.signs[","]

    def decimals(self, digits: str) -> str:
        """Up to two are said as a number."""
        is_number = len(digits) <= 2 and int(digits[0])
        return self.cardinal(int(digits)) if is_number else self.digits(digits)

    def inflect(self, noun: tuple[str, ...], whole: str, fraction: str = "") -> str:
        value = Decimal(f"{whole[-MAX_DIGITS:]}.{fraction[:6]}")
        return noun[self._locale.plural_form(value) != "one"]

    def of(self, noun: str) -> str:
        return f"{self.terms.of} {noun}"

    def amount(self, whole: str, fraction: str, noun: tuple[str, ...], before: str = "") -> str:
        name = self.inflect(noun, whole, fraction)
        is_millions = whole.endswith("000000") and not fraction
        number = self.number(whole, fraction, name, before)
        return f"{number} {self.of(name) if is_millions else name}"

    def money(self, whole: str, fraction: str, names: tuple[str, ...], before: str) -> str:
        has_cents = len(fraction) == 2 and len(names) == 4  # "1,5 Pfund" may be a weight
        if fraction.strip("0") and not has_cents:
            return self.amount(whole, fraction, names, before)
        cents, head = str(int(fraction or 0)), self.amount(whole, "", names, before)
        if cents == "0":
            return head
        if whole == "0":
            return self.amount(cents, "", names[2:], before)
        cent = self.inflect(names[2:], cents)
        return self.terms.money.format(whole=head, cents=self.cardinal(int(cents)), cent=cent)

    def year(self, number: int) -> str:
        return self.spell_out(number, "numbering-year" if self.terms.has_year_form else "numbering")

    def ordinal(self, number: int, noun: str = "", before: str = "") -> str:
        gender = "feminine" if self.is_feminine(noun) else "masculine"
        return self.spell_out(number, f"ordinal-{gender}")

    def regnal(self, number: int, name: str, before: str) -> str:
        if number > self.terms.last_regnal_ordinal:
            return self.cardinal(number)
        is_queen = name in self.terms.queens.split()
        ordinal = self.ordinal(number, self.terms.hour[0] if is_queen else "")  # a feminine noun
        return self.terms.regnal[is_queen].format(ordinal)

    def part(self, denominator: int) -> Noun:
        ordinal = self.ordinal(denominator)
        return ordinal, ordinal + "s"

    def fraction(self, numerator: int, denominator: int, whole: str = "", noun: str = "") -> str:
        if (numerator, denominator, whole) == (1, 2, ""):
            return self.terms.half[noun not in self.function_words and self.is_feminine(noun)]
        part = (self.terms.fractions.get(denominator) or self.part(denominator))[numerator > 1]
        said = f"{self.count(numerator, '')} {part}"
        if not whole:
            return said
        rest = f"{self.terms.conjunction} {said}"
        is_half = (numerator, denominator) == (1, 2)
        return f"{self.number(whole)} {self.terms.and_a_half if is_half else rest}"

    def day(self, day: int, before: str) -> str:
        return (day == 1 and self.terms.first_day) or self.cardinal(day)

    def date(self, day: int, month: int, year: str, before: str) -> str:
        name = self.months[month - 1]
        said = self.terms.day_and_month.format(day=self.day(day, before), month=name)
        if not year:
            return said
        in_words = self.year(int(year)) if len(year) == 4 else self.number(year)
        return self.terms.date.format(day_and_month=said, year=in_words)

    def clock(self, hours: int, minutes: int, seconds: int = 0) -> str:
        unit = self.inflect(self.terms.hour, str(hours))
        said = self.terms.clock[bool(minutes)].format(
            hours=self.count(hours, unit), unit=unit, minutes=self.cardinal(minutes)
        )
        if seconds:
            said += f" {self.terms.conjunction} {self.amount(str(seconds), '', self.units['s'])}"
        return said

    def characters(self, text: str) -> str:
        """Each by its name. Empty if one has none."""
        names = [
            self.digits(own)
            or (f"{own.upper()[0]}." if own.isalpha() else self.facts.signs.get(own))
            for own in "".join(text.split())
        ]
        return " ".join(filter(None, names)) if all(names) else ""
