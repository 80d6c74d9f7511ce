"""German's numbers, whose endings follow the article or preposition ahead of them."""

import re

from melserve.models.text.european.facts import Noun
from melserve.models.text.european.grammar import CAPITAL, Grammar, last_word
from melserve.models.text.european.rules.dates import ALONE, DAY, MONTH
from melserve.models.text.european.rules.patterns import LETTER, NO_WORD, RANGE_DASH, word_after
from melserve.models.text.markdown import starts_line
from melserve.models.text.roman import NUMERAL, value_of
from melserve.models.text.rule import Match, Reading, Rule, after, before, rule, word_before
from melserve.models.text.tables import word_set

_DATIVE = word_set(
    "ab an auf aus außer bei hinter in mit nach neben seit unter von vor zu zwischen"
)
_ACCUSATIVE = word_set("""
    bis durch für gegen ohne um über beträgt braucht brauche brauchen dauert dauerte gibt habe haben
    hat kosten kostet kostete macht zahle zahlen zahlt zahlte
""")
_CONTRACTED = word_set("am beim im vom zum zur")
_ARTICLE = re.compile(
    r"d(?P<short>e[rmns]|ie|as)|(?:dies|jed|jen)(?P<long>e[rmns]?)|(?:an|auf|für|in)s"
)
_POSSESSIVE = re.compile(r"(?:[dkms]?ein|ihr|unser|eue?r)(e[rmns]?)?")
_NEUTER = re.compile(
    r".*(?:chen|lein|ment|um|mal|jahr|hundert|zehnt|tor|kind|spiel|buch|haus|werk|heft|land|ziel|"
    r"kapitel|semester|quartal|geschoss|rennen|treffen|konzert|bild|fest|gramm|kilo|prozent|pfund|"
    r"stück|byte|bit|watt|volt|auto|zimmer|glas|ei|mädchen|ticket|paket|produkt|ergebnis|drittel)"
)
_RANKED = re.compile(
    r"(?i)\w*(?:platz|stock|etage|klasse|liga|mal|jahrhundert|auflage|quartal|runde|tag|preis|rang|"
    r"advent|halbzeit|semester|geschoss|weltkrieg|versuch|teil|kapitel|hilfe|minute|jahr)(?:e?s)?|OG|Jh|FC"
)
# What stands between an ordinal and the word that decides its ending: "vom 2. bis", "am Montag,".
_PASSED = re.compile(
    r"(?:\d[\d.]*\.(?: \w+)? ?(?:bis|und|oder|[-–/,]) ?|(?:\w+tag|Mittwoch|\b[A-Z][a-z]\.),? )+\Z"
)
_POSTAL_PLACE = re.compile(r"(?:\bin |\d\w?,? |,\s|\n|\bD-|\A)\Z")


class GermanGrammar(Grammar):
    def _gender(self, noun: str) -> int:
        """The index in masculine, feminine, neuter."""
        return 1 if self.is_feminine(noun) else 2 * bool(_NEUTER.fullmatch(noun.lower()))

    def decimals(self, digits: str) -> str:
        return self.digits(digits)

    def count(self, number: int, noun: str, before: str = "") -> str:
        if number != 1:
            return self.cardinal(number)
        if noun in ("Uhr", "mal", "") or re.match("[a-z]+ig|fach", noun):
            return "ein"
        if not noun[0].isupper():
            return "eins"
        word = last_word(before)
        endings = "em er em" if word in _DATIVE else "en e -" if word in _ACCUSATIVE else "- e -"
        return "ein" + endings.split()[self._gender(noun)].strip("-")

    def ordinal(self, number: int, noun: str = "", before: str = "") -> str:
        stem = re.sub("^ein(?=(?:hundert|tausend)ste)", "", self.spell_out(number, "ordinal"))
        return stem.replace("eine Million", "million") + self._ending(noun, before)

    def _ending(self, noun: str, before: str) -> str:
        """What follows the "e" of "dritte"."""
        before = _PASSED.sub("", before)
        word, gender = last_word(before), self._gender(noun)
        if article := _ARTICLE.fullmatch(word):
            ending = article["short"] or article["long"]
            follows_preposition = last_word(before.rstrip()[: -len(word)]) in _DATIVE
            is_oblique = ending == "er" and ((gender == 1 and word == "der") or follows_preposition)
            is_neuter = word != "des" and ending == "es" and not noun.endswith("s")
            return "n" if is_oblique or (ending in ("em", "en", "es") and not is_neuter) else ""
        if (possessive := _POSSESSIVE.fullmatch(word)) and possessive[1]:
            return "" if possessive[1] == "e" else "n"
        if word in _CONTRACTED or word in _DATIVE or word == "bis":
            return "n"
        return ("r", "", "s")[gender] if noun else ""

    def regnal(self, number: int, name: str, before: str) -> str:
        is_queen = name in self.terms.queens.split()
        word = last_word(re.sub(rf"(?:(?<=\w ){CAPITAL}\w+ )+\Z", "", before))
        articles = "dem der" if word in _DATIVE else "den die" if word in _ACCUSATIVE else "der die"
        article = articles.split()[is_queen]
        ending = "" if article == ("der", "die")[is_queen] else "n"
        return f"{article} {self.spell_out(number, 'ordinal')}{ending}"

    def part(self, denominator: int) -> Noun:
        name = self.ordinal(denominator) + "l"
        return name, name

    def fraction(self, numerator: int, denominator: int, whole: str = "", noun: str = "") -> str:
        said = super().fraction(numerator, denominator, noun=noun * (noun.istitle() and not whole))
        return f"{self.count(int(whole), '')} {said}" if whole else said

    def day(self, day: int, before: str) -> str:
        return self.ordinal(day, "Tag", before)

    def _is_ordinal(self, match: Match) -> bool:
        """Or else a number that ends its sentence, or that of a list's item."""
        word = last_word(_PASSED.sub("", before(match, 60)))
        following = after(match).removeprefix(".")
        noun = next(iter(re.findall(rf"\A ?({LETTER}+)", following)), "")
        if word in self.labels:
            return False
        if _RANKED.fullmatch(noun) or re.match(
            rf"(?:{RANGE_DASH}|/| bis | und )\d\d?\.", following
        ):
            return True
        if starts_line(match):
            return False
        has_article = word in _CONTRACTED or _ARTICLE.fullmatch(word) or _POSSESSIVE.fullmatch(word)
        if not match[0].endswith("."):  # the sentence ends: "Wir kommen am 3.", "Ich nehme die 3."
            return word in _CONTRACTED or word in ("dem", "den")
        return bool(has_article or noun.islower() or following.startswith(","))

    def own_rules(self) -> list[Rule]:
        @rule(r"\d", rf"{ALONE}{DAY}\.{MONTH}(?=\.(?!\d)){self.dot}")
        def day_and_month(match: Match) -> Reading:
            if starts_line(match) and len(match["month"]) == 1:
                return None  # the number of a section
            if last_word(before(match)) in self.labels:
                return None
            return self.date(int(match["day"]), int(match["month"]), "", before(match, 60))

        @rule(r"\d", rf"{ALONE}(\d{{1,4}})(?=\.(?![\d.])){self.dot}")
        def ordinal(match: Match) -> Reading:
            is_year = len(match[1]) == 4 and not match[1].endswith("000")
            if is_year or not self._is_ordinal(match):
                return None
            noun = word_after(match)
            return self.ordinal(int(match[1]), noun if noun.istitle() else "Tag", before(match, 60))

        @rule("[IVX]", rf"(?<!\w)({NUMERAL})(?=\.){self.dot}")
        def roman(match: Match) -> Reading:
            number, name = value_of(match[1]), word_before(match)
            if _RANKED.fullmatch(noun := word_after(match)):
                return self.ordinal(number, noun, before(match, 60))
            is_initial = len(match[1]) == 1 and noun.istitle()
            if not name.istitle() or name.lower() in self.labels or is_initial:
                return None
            return self.regnal(number, name, before(match, 60))

        @rule(r"\d", rf"{ALONE}(\d{{1,4}})(ern?|ers)(?![a-zäöü])")
        def decade(match: Match) -> Reading:
            return (self.year(int(match[1])) if match[1] != "1" else "ein") + match[2]

        @rule(r"\d", rf"{ALONE}\d{{5}}(?<!00)(?= {CAPITAL}[a-zäöü])")
        def postal_code(match: Match) -> Reading:
            is_amount = word_after(match) in self.currencies or word_after(match).endswith("ern")
            return (
                self.digits(match[0])
                if _POSTAL_PLACE.search(before(match)) and not is_amount
                else None
            )

        @rule(CAPITAL, rf"(?<!\w)({LETTER}{{2,30}}?)str{NO_WORD}{self.dot}")
        def street(match: Match) -> Reading:
            return f"{match[1]}straße"

        @rule("[*:_/]", r"(?<=[a-zß])[*:_/]-?(innen|in)(?![^\W_])")
        def gender_mark(match: Match) -> Reading:
            return match[1]

        @rule("B", r"(?<=\d )Bio\.(?= ?[€$A-Z])")
        def trillions(match: Match) -> Reading:
            """Without its dot, "Bio" is organic food."""
            return "Billionen"

        return [trillions, day_and_month, ordinal, roman, decade, postal_code, street, gender_mark]
