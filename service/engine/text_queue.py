"""A synthesis's texts on their way to pieces. One thread may add to them while another reads."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import get_args

from melserve.models.errors import NothingToSpeakError
from melserve.models.text.fragments import Fragments
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.words import Piece
from melserve.service.engine.chunk import Chunk, StopReason

ROUNDS = 100  # at a time; each gives a piece, or scans a few hundred characters
SILENCE_SECONDS = 0.1  # in place of a text with nothing to speak


class FlushMarker(Piece):
    """It makes no sound, and tells the reader that the text ahead of it has been spoken."""


@dataclass
class TextProgress:
    """With the totals of as much of its speech as has been read."""

    warnings: list[str]
    fragments: Fragments = field(default_factory=Fragments)
    frames: int = 0
    stop_reason: StopReason = "duration"  # the worst of its pieces'
    cut_spans: list[tuple[int, int]] = field(default_factory=list)  # of words never reached
    records_text: bool = True  # whether `normalized_text` is accumulated
    _spoken: list[str] = field(default_factory=list)  # a string for each piece
    _piece_count: int = 0
    _words: int = 0
    _piece_start: tuple[int, int] = (0, 0)  # the frames and the words ahead of this piece

    @property
    def normalized_text(self) -> str:
        return " ".join(self._spoken)

    def begin_piece(self) -> None:
        self._piece_start = self.frames, self._words

    def count(self, chunk: Chunk, piece: Piece, frame_rate: float) -> None:
        """Also moves the chunk's times and places from the piece's start to the text's."""
        offset, words = self._piece_start[0] / frame_rate, self._piece_start[1]
        chunk.words = [w._replace(start=w.start + offset, end=w.end + offset) for w in chunk.words]
        chunk.marks = [own._replace(time=own.time + offset) for own in chunk.marks]
        chunk.phonemes = [
            own._replace(
                start=own.start + offset,
                end=own.end + offset,
                word=None if own.word is None else words + own.word,
                piece=self._piece_count,
            )
            for own in chunk.phonemes
        ]
        if chunk.step_times is not None:
            chunk.step_times += offset
        self.frames += chunk.frames
        self._words += len(chunk.words)
        if chunk.stop_reason:
            reasons = (self.stop_reason, chunk.stop_reason)
            self.stop_reason = max(reasons, key=get_args(StopReason).index)
            if cut := piece.words[self._words - words :]:
                self.cut_spans.append((cut[0].span[0], cut[-1].span[1]))
            self._piece_count += 1
            if self.records_text:
                self._spoken.append(" ".join(word.text + word.punctuation for word in piece.words))


class TextQueue:
    def __init__(
        self, notes: Sequence[str], characters: int, allows_silence: bool, frame: float
    ) -> None:
        """Every text's warnings start with `notes`. `characters` are known to be coming. `frame`
        is a frame's length in seconds."""
        self.texts = [TextProgress([*notes])]
        self.is_closed = False
        self._notes, self._coming, self._allows_silence = notes, characters, allows_silence
        self._index = self._pushed = self._passed = 0
        self._pieces: Iterator[Piece | None] | None = None
        self._flushes: deque[int] = deque()  # places in the text
        self._ready: deque[tuple[int, Piece]] = deque()
        self._frame, self._least_pause = frame, 0.0
        self._has_ended = False  # but for those that are ready

    @property
    def unscanned_characters(self) -> int:
        scanned = self._passed + self.texts[self._index].fragments.scanned
        return max(self._coming, self._pushed) - scanned

    @property
    def is_starved(self) -> bool:
        return not (self._flushes or self._ready) and self.texts[self._index].fragments.is_starved

    @property
    def is_read(self) -> bool:
        return self._has_ended and not self._ready

    def push(self, fragment: str) -> None:
        self._pushed += len(fragment)
        self.texts[-1].fragments.push(fragment)

    def flush(self, acknowledge: bool) -> None:
        self.texts[-1].fragments.flush()
        if acknowledge:
            self._flushes.append(self._pushed)

    def close(self) -> None:
        self.is_closed = True
        self.texts[-1].fragments.close()

    def push_whole(self, texts: Sequence[str]) -> None:
        self.texts += [TextProgress([*self._notes]) for _ in texts[1:]]
        for own, text in zip(self.texts, texts, strict=True):
            own.fragments.push(text)
            own.fragments.close()
        self.is_closed = True

    def push_pieces(self, pieces: Sequence[Piece]) -> None:
        """In place of a text."""

        def counted() -> Iterator[Piece]:
            for count, piece in enumerate(pieces, 1):
                self._passed = self._coming * count // len(pieces)
                yield piece

        self._pieces, self.is_closed = counted(), True

    def read(self, front_end: FrontEnd) -> Iterator[tuple[int, Piece]]:
        """Some further pieces, each with its text's index."""
        for _ in range(ROUNDS):
            if self.is_read or self.is_starved:
                return
            if not self._ready:
                self._read_further(front_end)
            if self._ready:
                yield self._ready.popleft()

    def _pass_flushes(self, place: int) -> None:
        while self._flushes and self._flushes[0] <= place:
            self._ready.append((self._index, FlushMarker([], [], [])))
            self._flushes.popleft()

    def _read_further(self, front_end: FrontEnd) -> None:
        text = self.texts[self._index]
        self._pieces = self._pieces or front_end.read(text.fragments, text.warnings)
        try:
            piece = next(self._pieces)
        except NothingToSpeakError:
            if not self._allows_silence:
                raise
            piece = Piece([], [], [], pause=SILENCE_SECONDS)
        except StopIteration:
            self._pass_flushes(self._pushed)
            self._pieces, self._has_ended, self._least_pause = None, text is self.texts[-1], 0.0
            if not self._has_ended:
                self._passed, self._index = self._passed + text.fragments.pushed, self._index + 1
            return
        if piece:
            # A frame of silence shows in a mel where it was cut, so that it is vocoded the same.
            piece.pause = max(piece.pause, self._least_pause)
            self._least_pause = self._frame * (type(piece) is Piece and bool(piece.tokens))
            self._pass_flushes(piece.words[0].span[0] if piece.words else -1)
            self._ready.append((self._index, piece))
        elif self._flushes:
            last = self._flushes[-1]  # first, since another thread may add a flush meanwhile
            self._pass_flushes(last if text.fragments.is_starved else -1)
