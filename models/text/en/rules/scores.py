"""Scores, ratings, odds and ratios, which look like fractions and times."""

import re

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.context import NUMBER, cues, is_maths, word_after
from melserve.models.text.rule import END, Markup, Match, Reading, after, before, rule

_CRICKET = cues(
    r"overs|wickets?|innings|stumps|declared|chasing|batting|runs|bowl\w+|not out|all out|lunch"
    r"|India|England|Australia|Pakistan|Sri Lanka|West Indies|Bangladesh"
)
_ODDS = cues(
    r"odds|bets?|bookmakers?|bookies|favou?rites?|outsider|long ?shot|priced|backed|horse|to win"
    r"|shot at"
)
_RATING = cues(
    r"g[ia]ves?|rat(?:e[ds]?|ings?)|scor\w+|got|stars?|points|marks|grade[ds]?|quiz|test|exam|"
    r"pain|pages?|steps?|questions?|slides?|correct|passed|complete[d]?|progress|solid|review\w*"
)
_RATIO = cues(
    r"ratios?|scale[ds]?|dilut\w+|mix\w*|odds|aspect|proportions?|blend|split|leverage|"
    r"tit(?:er|re)|contrast|gearing|margin|solution|concentration|outnumber\w*|slope|gradient|screen|display|model|map|won|lost|beat"
)
_MUSIC = cues(r"time signature|waltz|meter|bars?|tempo|rhythm|song|piece|beat")
_BOOKS = re.compile(
    r"(?:Genesis|Exodus|Leviticus|Deuteronomy|Samuel|Kings|Job|Psalms?|Proverbs|Isaiah|Jeremiah|"
    r"Matthew|Mark|Luke|John|Acts|Romans|Corinthians|Galatians|Ephesians|Hebrews|Revelation"
    r"|Cor\.|Gen\.|Matt\.|Rom\.|Rev\.|Ps\.) \Z"
)


@rule(r"\d", rf"(?<![/\d.])(\d{{1,3}})/(\d{{1,3}}){END}(?![/.]\d)")
def score_with_slash(match: Match) -> Reading:
    top, bottom = int(match[1]), int(match[2])
    first, second = numbers.cardinal(top), numbers.cardinal(bottom)
    if match[1][0] == "0" != match[1] or match[0] in ("24/7", "9/11", "50/50", "20/20"):
        return None
    if bottom in (2, 4, 8) and top < 13 and re.match(r" time\b", after(match, 6)):
        return f"{first} {second}"
    if word_after(match) == "of":
        return None
    if min(top, bottom) <= 10 < max(top, bottom) and _CRICKET(match):
        return f"{first} for {second}"
    if _ODDS(match):
        return f"{first} to {second}"
    if bottom in (4, 8) and top < 13 and before(match, 3) == "in " and _MUSIC(match):
        return f"{first} {second}"
    is_usual = bottom in (10, 100) and top > 1 and not is_maths(match)
    is_unit = re.match(r" ?(?:cups?|tsp|tbsp|inch|in\b|mile|lb|oz|\")", after(match, 6))
    is_rating = is_usual or (bottom > 4 and _RATING(match))
    return f"{first} out of {second}" if top <= bottom and is_rating and not is_unit else None


@rule(r"\d", rf"(?<![:\d])({NUMBER})((?::{NUMBER}){{1,3}})(?!\d| ?(?ai:[ap]\.?m\b))")
def ratio_with_colon(match: Match) -> Reading:
    parts = match[0].split(":")
    if len(parts) == 2 and match[0].replace(":", "").isdecimal():
        if _BOOKS.search(before(match, 16)):
            return " ".join(map(numbers.decimal, parts))
        if match[0] == "1:1" and re.search(r"\b(?:our|my|weekly|your) \Z", before(match, 8)):
            return "one on one"
    is_time = re.search(r"\b(?:until|by|from|before|after) \Z", before(match, 8)) or (
        before(match, 3) == "at " and parts[0] != "1"
    )
    is_mixed = "," in match[0] or re.match(r" (?:with|in) water", after(match, 12))
    if any(part[0] == "0" for part in parts) or is_time or not (is_mixed or _RATIO(match)):
        return None
    return " to ".join(map(numbers.decimal, parts))


@rule("[-–]", r"(?<=(?<![\d,.])\d{3})[-–](?=\d(?![\w.,]))|(?<=\d\d)[-–](?=\d\b)")
def runs_for_wickets(match: Match) -> Reading:
    """Nor is any other "978-0" a range."""
    if _CRICKET(match):
        return "for"
    return Markup() if before(match, 3).isdecimal() and not is_maths(match) else None


@rule(r"[\d.]", r"(?<![\w.])\.(\d{3})(?!\d)")
def batting_average(match: Match) -> Reading:
    is_cued = re.search(r"\b(?:batt\w+|hit|hits|hitting|slugg\w+) \Z", before(match, 12))
    return numbers.in_pairs(int(match[1])) if is_cued and match[1][0] != "0" else None


@rule("[★☆⭐]", r"((?:[★⭐]\ufe0f?){1,10}+)(☆{0,9}+)")
def stars(match: Match) -> Reading:
    count = len(match[1].replace("\ufe0f", ""))
    if count == 1 and not match[2]:
        return "stars" if re.search(r"\d ?\Z", before(match, 2)) else None
    total = f"out of {numbers.cardinal(count + len(match[2]))}" if match[2] else ""
    return f"{numbers.cardinal(count)} {total} stars"
