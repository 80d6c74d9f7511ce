"""What the front end's stages hand to each other."""

from dataclasses import dataclass, field

PUNCTUATION = ",.?!;:"
Span = tuple[int, int]
Phones = tuple[str, ...]

# What markup leaves in the text for the scanner.
WALL = "\u2028"  # a blank that no form reaches across
GIVEN = "\ufffc"  # stands for words that are already known

CLAUSE_PAUSE = 0.08  # seconds
SENTENCE_PAUSE = 0.2
LINE_PAUSE = 0.35
PARAGRAPH_PAUSE = 0.5


@dataclass(frozen=True, slots=True)
class Prosody:
    """Factors; 1 leaves the voice as it was trained."""

    speed: float = 1.0
    pitch: float = 1.0
    energy: float = 1.0

    def __mul__(self, other: "Prosody") -> "Prosody":
        return Prosody(
            self.speed * other.speed, self.pitch * other.pitch, self.energy * other.energy
        )


@dataclass(slots=True)
class Word:
    """One spoken word. The words of "$5" share that text's span."""

    text: str
    span: Span  # character offsets in the text as sent
    punctuation: str = ""  # the punctuation that follows it: one of PUNCTUATION, or none
    phones: Phones | None = None
    phones_given: bool = False  # by the caller, through a lexicon or SSML
    is_letter: bool = False  # said by its name: the "A" of "plan A"
    prosody: Prosody = field(default=Prosody())
    after: Phones | None = None  # the symbols that follow it, where not its mark and a gap


@dataclass(frozen=True, slots=True)
class Gap:
    """Punctuation or layout between two words. One with a pause ends the sentence."""

    punctuation: str = ""
    pause: float = 0.0


# What a bracket or a dash gives: a comma, but only if the sentence goes on.
ASIDE = Gap()


@dataclass(frozen=True, slots=True)
class Break:
    """A silence of the caller's choosing."""

    seconds: float


@dataclass(frozen=True, slots=True)
class Bookmark:
    """A place whose time the caller wants to know."""

    name: str
    place: int  # in the text as sent


@dataclass(frozen=True, slots=True)
class Speaker:
    name: str | None  # None is the request's own


Event = Word | Gap | Break | Prosody | Bookmark | Speaker


@dataclass(slots=True)
class Piece:
    """What a network speaks in one go. With no tokens, it is only its pause."""

    words: list[Word]
    tokens: list[int]
    word_tokens: list[tuple[int, int]]  # for each word, its range in `tokens`
    prosody: Prosody = field(default_factory=Prosody)  # that of most of its words
    pause: float = 0.0  # seconds of silence ahead of the piece
    speaker: str | None = None  # in place of the request's
    # Each name, with the index of the word that follows it. Without words, they end the pause.
    bookmarks: list[tuple[str, int]] = field(default_factory=list)
