"""Dates and times. A date in figures has its day first, unless its year is."""

from melserve.models.text.european.grammar import ORDINAL, Grammar, last_word
from melserve.models.text.european.rules.patterns import NO_WORD, RANGE_DASH
from melserve.models.text.rule import Match, Reading, Rule, any_of, before, rule

DAY, MONTH = r"(?P<day>0?[1-9]|[12]\d|3[01])", r"(?P<month>0?[1-9]|1[0-2])"
_HOURS, _SIXTY = r"(?P<hours>[01]?\d|2[0-4])", r"[0-5]\d"
ALONE = r"(?<![\d,:/])(?<!\d\.)"


def _places(names: list[str]) -> dict[str, int]:
    return {name.lower().rstrip("."): place for place, name in enumerate(names)}


def _dates(grammar: Grammar) -> list[Rule]:
    full = _places(grammar.months)
    short = _places([name[:3] for name in grammar.months]) | _places(grammar.short_months)
    # Many short names are words too, so they need a dot or a year.
    short_month = rf"(?i:{any_of(short.keys() - full.keys())})(?:(?=\.){grammar.dot}|(?= \d{{4}}))"
    suffix = any_of([".", ORDINAL, *grammar.terms.ordinals])

    def figures(match: Match) -> Reading:
        return grammar.date(
            int(match["day"]), int(match["month"]), match["year"], before(match, 60)
        )

    name = rf"(?P<name>(?i:{any_of(full)}){NO_WORD}|{short_month})"

    @rule(r"\d", rf"{ALONE}{DAY}{suffix}?\u200b? ?(?:de )?{name}")
    def day_and_month(match: Match) -> Reading:
        month = (short | full).get(match["name"].lower().rstrip("."))
        if month is None:  # a letter that only matches where case is ignored
            return None
        return grammar.date(int(match["day"]), month + 1, "", before(match, 60))

    @rule(r"[A-Za-z]", rf"(?<!\w){short_month}(?= \d{{4}})")
    def month_and_year(match: Match) -> Reading:
        month = short.get(match[0].lower().rstrip("."))
        return None if month is None else grammar.months[month]

    @rule(r"\d", rf"{ALONE}(?=\d\d){MONTH}/(?P<year>(?:19|20)\d\d)(?![.,/-]?\d)")
    def without_day(match: Match) -> Reading:
        month, year = grammar.months[int(match["month"]) - 1], grammar.year(int(match["year"]))
        return grammar.terms.date.format(day_and_month=month, year=year)

    days = _places(grammar.short_weekdays)
    day = f"(?i:{any_of(days)})"

    @rule(
        r"[A-Za-z]",
        rf"(?<!\w)({day})(?:\.?{RANGE_DASH}({day}){NO_WORD}{grammar.dot}|\.(?=,? \d\d?[./ ]))",
    )
    def weekdays(match: Match) -> Reading:
        places = [days.get(name.lower()) for name in match.groups() if name]
        names = [grammar.weekdays[place] for place in places if place is not None]
        return f" {grammar.terms.to} ".join(names) if None not in places else None

    year = r"(?P<year>[12]\d{3}|(?<=\d\d[./-]\d\d[./-])\d\d|(?<=/)\d\d)"
    return [
        rule(r"\d", rf"{ALONE}{DAY}(?P<by>[./-]) ?{MONTH}(?P=by) ?{year}(?![.,/-]?\d)")(figures),
        rule(r"\d", rf"{ALONE}(?P<year>[12]\d{{3}})-(?=\d\d-\d\d){MONTH}-{DAY}(?!\d)(?:T(?=\d))?")(
            figures
        ),
        day_and_month,
        month_and_year,
        without_day,
        weekdays,
    ]


def _times(grammar: Grammar) -> list[Rule]:
    word = rf" ?(?:{grammar.terms.clock_words}){NO_WORD}"

    def clock(match: Match) -> str:
        return grammar.clock(*(int(own or 0) for own in match.group("hours", "minutes", "seconds")))

    @rule(
        r"\d",
        rf"{ALONE}{_HOURS}(?::|(?P<letter> ?h ?))(?P<minutes>{_SIXTY})(?::(?P<seconds>{_SIXTY}))?"
        rf"(?![.,:]?\d)(?:(?(seconds)(?!))(?P<duration> ?min{NO_WORD})|{word})?",
    )
    def with_colon(match: Match) -> Reading:
        if match["duration"]:
            units = ("h", "min.") if match["letter"] else ("min.", "s")
            parts = zip(match.group("hours", "minutes"), units, strict=True)
            return " ".join(grammar.amount(str(int(n)), "", grammar.units[own]) for n, own in parts)
        return clock(match)

    @rule(
        r"\d",
        rf"{ALONE}{_HOURS}\.(?P<minutes>{_SIXTY})(?P<seconds>)(?![.,]?\d| ?[%€$°])"
        rf"(?P<sure>{word}|(?=(?:{RANGE_DASH}| \w{{1,4}} )\d\d?\.\d\d{word}))?",
    )
    def with_dot(match: Match) -> Reading:
        has_cue = last_word(before(match)) in grammar.terms.clock_cues.split()
        return clock(match) if has_cue or match["sure"] is not None else None

    return [with_colon, with_dot]


def rules(grammar: Grammar) -> list[Rule]:
    return [*_dates(grammar), *_times(grammar)]
