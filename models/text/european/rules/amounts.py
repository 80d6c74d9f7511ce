"""A number or a range, with its currency or its unit."""

import re

from melserve.models.text.european.grammar import Grammar, last_word
from melserve.models.text.european.rules.patterns import RANGE_DASH, abbreviated, key_of, word_after
from melserve.models.text.rule import Match, Reading, Rule, after, before, rule

_PREFIXES = {"k": 3, "K": 3, "M": 6}  # as in "50 k€"
Number = tuple[str, str]  # the digits ahead of the decimal separator, and those after it


class _Amounts:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar, terms = grammar, grammar.terms
        scales = {
            form: noun for forms, noun in terms.scales.items() for form in (*forms.split(), *noun)
        }
        self._scales, self._units, self._currencies = (
            {key_of(form): names for form, names in table.items()}
            for table in (scales, grammar.units, grammar.currencies)
        )
        self._year_cues = {*terms.year_cues.split(), *map(str.lower, grammar.months)}
        group = "[.]" if grammar.decimal_sign == "," else ","
        whole = (
            rf"(?<!\d )[1-9]\d{{0,2}}(?:(?:{group}\d{{3}}){{1,5}}+|(?:[ '’]\d{{3}}){{1,5}}+)(?!\d)"
        )
        self._number = re.compile(rf"({whole}|\d{{1,30}}+)(?:[.,](\d{{1,30}}+))?")
        number = (
            rf"(?:{whole}|\d{{1,30}}+)(?:[.,]\d{{1,30}}+)?+(?![.,]\d)(?:[.,](?:--?|[–—])(?!\d))?"
        )
        currency, unit = (
            abbreviated(own, grammar.dot) for own in (grammar.currencies, grammar.units)
        )
        signs = [form for form in grammar.currencies if not form.isalpha() or form.isupper()]
        self.first = rf"[\d{re.escape(''.join({sign[0] for sign in signs}))}]"
        leads = "|".join(map(re.escape, sorted(signs, key=len, reverse=True)))
        self.pattern = (
            rf"(?<!\d[.,])(?:(?P<lead>{leads}) ?(?P<minus>[-−])?)?"
            rf"(?:(?<!\d-)(?P<low>{number}){RANGE_DASH})?(?P<number>{number})(?(low)(?!-\d))"
            rf"(?: ?(?P<scale>{abbreviated(scales, grammar.dot)}))?"
            rf"(?: ?(?:(?P<prefix>[kKM])?(?P<currency>{currency})|(?!{terms.not_unit})"
            rf"(?P<unit>{unit})))?"
            rf"(?:(?<![\d–—-])(?: ?/ ?(?P<per>{unit})|(?P<slash>/)(?=[^\W\d])))?"
        )

    def _parse(self, written: str) -> Number:
        found = self._number.match(written)
        assert found
        return re.sub(r"\D", "", found[1]), found[2] or ""

    def read(self, match: Match) -> Reading:
        grammar, terms = self._grammar, self._grammar.terms
        number, low = self._parse(match["number"]), match["low"] and self._parse(match["low"])
        if not any(match.group("lead", "scale", "currency", "unit")):
            return self._bare(match, number, low or None)
        sign = match["currency"] or match["lead"]
        names = (
            self._currencies[key_of(sign)] if sign else self._units.get(key_of(match["unit"] or ""))
        )
        words = [terms.minus * bool(match["minus"])]
        words += [grammar.number(*low), terms.to] if low else []
        power = _PREFIXES.get(match["prefix"], 0)
        scale = self._scales[key_of(match["scale"])] if match["scale"] else None
        if scale := scale or (power == 6 and next(iter(terms.scales.values()))) or None:
            words += [grammar.amount(*number, scale, before(match))]
            words += [grammar.of(names[1])] if names else []
        elif names and power:
            words += [grammar.number(*number), terms.thousand, names[1]]
        elif names:
            say = grammar.money if sign else grammar.amount
            words += [say(*number, names, before(match))]
        if sign and match["unit"]:  # "€ 5 m²" has both
            words += [self._units[key_of(match["unit"])][1]]
        if match["per"] or match["slash"]:
            words += [terms.per, self._units[key_of(match["per"])][0] if match["per"] else ""]
        return " ".join(words)

    def _bare(self, match: Match, number: Number, low: Number | None) -> Reading:
        grammar, terms = self._grammar, self._grammar.terms
        if number[1] and grammar.decimal_sign == "," and "," not in match["number"]:
            return None  # a version, or the number of a section
        noun, previous = word_after(match), last_word(before(match))
        is_one = number[0] == "1" and previous not in grammar.facts.words.determiners.split()
        is_counted = grammar.is_counted(noun) or (
            is_one and noun.lower() not in grammar.function_words
        )
        noun = noun if is_counted and previous not in grammar.labels else ""

        def say(written: str, own: Number) -> str:
            is_year = re.fullmatch(r"1[1-9]\d\d", written) and previous not in grammar.labels
            if is_year and (not noun or previous in self._year_cues):
                return grammar.year(int(written))
            return grammar.number(*own, noun, before(match))

        if not low:
            return say(match["number"], number)
        is_score = len(low[0]) <= 2 and not number[1] and int(number[0]) <= int(low[0])
        between = terms.against if is_score and not low[1] else terms.to
        falls = len(low[0]) > 2 and int(number[0]) < int(low[0])
        if falls and not re.fullmatch(
            r"1\d{3}|20\d\d", low[0]
        ):  # "4711-22" is no range, "1914-18" is
            between = ""
        between = terms.minus if after(match, 3).lstrip().startswith("=") else between
        first = say(match["low"], low) if len(low[0]) == 4 else grammar.number(*low)
        return f"{first} {between} {say(match['number'], number)}"


def rules(grammar: Grammar) -> list[Rule]:
    amounts = _Amounts(grammar)

    @rule(r"\d", r"\d{1,30}+(?:\.\d{1,30}+){1,7}")
    def dotted(match: Match) -> Reading:
        return f" {grammar.facts.signs['.']} ".join(map(grammar.number, match[0].split(".")))

    @rule(r"\d", r"\d{1,30}+")
    def digits(match: Match) -> Reading:
        return grammar.number(match[0])

    return [rule(amounts.first, amounts.pattern)(amounts.read), dotted, digits]
