"""Text to pieces."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from math import inf
from statistics import mode
from typing import Self

from melserve.models.errors import InputError, NothingToSpeakError
from melserve.models.text.fragments import Fragments
from melserve.models.text.language import Override
from melserve.models.text.markup.elements import FindSpeaker
from melserve.models.text.notices import quote, warn_unspoken
from melserve.models.text.overrides import NEEDS_PHONEMES, Overrides
from melserve.models.text.reader import Reader
from melserve.models.text.registry import language_of
from melserve.models.text.rule import WORDS_AHEAD
from melserve.models.text.sentences import stretches
from melserve.models.text.splitting import split
from melserve.models.text.tokens import TextConfig
from melserve.models.text.words import CLAUSE_PAUSE, Bookmark, Event, Piece, Word

_NOTHING_TO_SPEAK = "The text has nothing to speak. Send words in the voice's language."
_CLOSERS = " \t\r\n\"'”’)]"


def _take(bookmarks: deque[Bookmark], words: list[Word]) -> list[tuple[str, int]]:
    """Those that stand ahead of any of these words; with no words, all of them."""
    taken = []
    while bookmarks and (not words or bookmarks[0].place <= words[-1].span[0]):
        bookmark = bookmarks.popleft()
        index = bisect_left(words, bookmark.place, key=lambda word: word.span[0])
        taken.append((bookmark.name, index))
    return taken


class FrontEnd:
    """Holds no state of a request, so threads may share it."""

    def __init__(self, config: TextConfig, lexicon: Mapping[str, str] | None = None) -> None:
        self.language = language_of(config)
        self._find_speaker: FindSpeaker = lambda wanted: None
        self._overrides = [Overrides(lexicon, self.language)] if lexicon else []

    def with_lexicon(self, lexicon: Mapping[str, str] | None) -> Self:
        """For one request: its entries go ahead of the server's."""
        if not lexicon:
            return self
        overrides = Overrides(lexicon, self.language)
        if overrides.unusable:
            key = quote(overrides.unusable[0])
            raise InputError(f"Lexicon entry {key}: {NEEDS_PHONEMES}.", "lexicon")
        front_end = copy(self)
        front_end._overrides = [overrides, *self._overrides]
        return front_end

    def with_speakers(self, find_speaker: FindSpeaker) -> Self:
        """For one request: those whom SSML's `voice` may choose."""
        front_end = copy(self)
        front_end._find_speaker = find_speaker
        return front_end

    def pieces(self, text: str, warnings: list[str]) -> Iterator[Piece]:
        """Reads only as far as the next piece needs. Any refusal comes before the first."""
        fragments = Fragments()
        fragments.push(text)
        fragments.close()
        return filter(None, self.read(fragments, warnings))

    def read(self, fragments: Fragments, warnings: list[str]) -> Iterator[Piece | None]:
        """The pieces of the whole text, each as soon as it is certain. None stands for a rest."""
        ahead = max([WORDS_AHEAD, *(layer.longest_dotted_phrase for layer in self._overrides)])
        reader = Reader(self.language, self._override(), ahead, self._find_speaker, warnings)
        silent: list[Piece] = []  # they wait for the first word, since a refusal may yet come
        has_spoken = False
        for piece in self._pieces(fragments.events(reader), warnings):
            if piece is None or has_spoken:
                yield piece
            elif piece.words:
                has_spoken = True
                yield from (*silent, piece)
            else:
                silent.append(piece)
        if not has_spoken:
            raise NothingToSpeakError(_NOTHING_TO_SPEAK)

    def transcript(self, text: str) -> Piece:
        """A recording's whole text as one piece, however long. It may give phonemes in braces."""
        sentences = filter(None, stretches(self.language.scan_transcript(text), inf))
        words = [word for sentence in sentences for word in self._voiced(sentence.words, [])]
        if not words:
            raise InputError(_NOTHING_TO_SPEAK)
        if text.rstrip(_CLOSERS).endswith(","):  # a clip may stop in mid-sentence
            words[-1].punctuation = ","
        return self.language.encode(words)

    def _override(self) -> Override | None:
        layers = self._overrides
        if len(layers) == 2:
            return lambda text, start: layers[0].at(text, start) or layers[1].at(text, start)
        return layers[0].at if layers else None

    def _pieces(
        self, events: Iterable[Event | None], warnings: list[str]
    ) -> Iterator[Piece | None]:
        held: list[Word] = []
        bookmarks: deque[Bookmark] = deque()
        pause = 0.0
        for stretch in stretches(events, max_letters=2 * self.language.config.max_tokens):
            if stretch is None:
                yield None
                continue
            bookmarks += stretch.bookmarks
            if not stretch.words:
                yield Piece([], [], [], pause=stretch.pause, bookmarks=_take(bookmarks, []))
                continue
            pause = stretch.pause or pause
            words = held + self._voiced(stretch.words, warnings)
            if not words:
                continue
            if not stretch.goes_on:
                words[-1].punctuation = words[-1].punctuation or stretch.words[-1].punctuation
            marked = {id(word) for word in words if word.punctuation}
            pieces = list(split(words, self.language))
            held = pieces.pop().words if stretch.goes_on else []
            for piece in pieces:
                piece.pause, piece.speaker = pause, stretch.speaker
                piece.prosody = mode(word.prosody for word in piece.words)
                piece.bookmarks = _take(bookmarks, piece.words)
                pause = CLAUSE_PAUSE if id(piece.words[-1]) in marked else 0.0
                yield piece
            if not stretch.goes_on:
                pause = 0.0
        if bookmarks:
            yield Piece([], [], [], bookmarks=_take(bookmarks, []))

    def _voiced(self, words: list[Word], warnings: list[str]) -> list[Word]:
        """The words as this voice reads them, less any for which it has no symbol."""
        voiced = []
        for word in self.language.pronounce(words, warnings):
            if self.language.tokenizer.word_ids(word):
                voiced.append(word)
            else:
                warn_unspoken(warnings, word.text)
        return voiced
