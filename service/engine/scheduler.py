"""Which pieces move next, and by how many frames. No tensors, no threads, no clock.

A step is one call of one stage on a batch of pieces, or the reading of some text. Costs and
patience are in seconds of one worker.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from melserve.models.stages import Stage
from melserve.service.engine.backends.eager import EagerBackend
from melserve.service.engine.cost import Cost
from melserve.service.engine.piece import ActivePiece
from melserve.service.engine.runners.base import Call
from melserve.service.request import FRAMES_A_CHARACTER

if TYPE_CHECKING:
    from melserve.service.engine.synthesis import Synthesis

# A chunk is as long as fits this. A batch grows until its fixed cost is a small share of it.
STEP_SECONDS, FIXED_SHARE, LONGEST_BATCH_SECONDS = 0.05, 1 / 8, 0.25
BRIEF_SECONDS = 0.02  # a core may stay idle for a step this short, to make a batch whole
SMALLEST_CHUNK, LARGEST_STREAM_CHUNK = 32, 256  # frames

# A listener with less speech in hand than this is urgent. So is one who has none yet, though for
# a moment it lets those go first who have already fallen silent.
URGENT_SECONDS = 1.0
# The others wait in turn: a short request hardly at all, and none for longer than this.
PATIENCE_SECONDS, TURN_SECONDS = 2.0, 0.05

# How far work may run ahead of its reader, in frames: a stream's, and all whole replies' together.
STREAM_UNREAD_FRAMES, ALL_UNREAD_FRAMES = 256, 2**16
STREAM_PIECES, STREAM_CHARACTERS = 2, 300  # what a stream has in the engine at a time


def batch_room(cost: Cost, backend: EagerBackend) -> int:
    """The tokens, frames or steps that a stage's batch may hold, padding included."""
    seconds = min(cost.fixed / FIXED_SHARE, LONGEST_BATCH_SECONDS) - cost.fixed
    return min(int(seconds / cost.per_unit), backend.max_units)


class BatchRow(NamedTuple):
    synthesis: "Synthesis"
    piece: ActivePiece
    call: Call

    @property
    def cost(self) -> Cost:
        return self.synthesis.voice.costs[self.call.stage]


class Step(NamedTuple):
    leader: "Synthesis"  # that of its first row; without rows, its text is read
    rows: Sequence[BatchRow]
    wanted_pieces: int = 0
    is_wide: bool = False  # no other work is in sight, so it may use the idle cores


@dataclass(slots=True)
class _QueueEntry:
    since: float
    patience: float = 0.0
    spent: float = 0.0


class Scheduler:
    def __init__(self, backend: EagerBackend) -> None:
        self._backend = backend
        # Those with work ahead of them now. A stream that waits for its reader or its text leaves.
        self._queue: dict[Synthesis, _QueueEntry] = {}
        self._running: list[Sequence[BatchRow]] = []
        self.unread_frames = 0  # of whole replies

    def __len__(self) -> int:
        return len(self._queue)

    @staticmethod
    def weight(characters: int, stream: bool) -> int:
        """What a request counts for in the queue."""
        return min(characters, STREAM_CHARACTERS) if stream else characters

    def queued(self, now: float) -> list["Synthesis"]:
        """Those who wait for work. A listener with speech in hand is only being topped up."""
        return [
            own
            for own in [*self._queue]  # a copy, so that a flood of refusals needs no lock
            if not (own.is_stream and (own.silent_at or now) > now + URGENT_SECONDS)
        ]

    def queued_characters(self, now: float) -> int:
        return sum(self.weight(own.unspoken_characters, own.is_stream) for own in self.queued(now))

    def chunk_frames(self, synthesis: "Synthesis", cores: int = 1) -> tuple[int, int]:
        """A stream starts small, for quick first sound, and grows, for speed."""
        fitting = cores * max(SMALLEST_CHUNK, STEP_SECONDS / synthesis.frame_cost)
        if cores > 1 and not synthesis.is_stream:
            fitting *= 2  # a worker is idle, so no newcomer waits for this step
        largest = min(2 ** int(math.log2(fitting)), self._backend.largest_chunk)
        if not (synthesis.is_stream or self._backend.rows_alone):
            return largest, largest
        largest = min(largest, LARGEST_STREAM_CHUNK)
        starts_small = synthesis.silent_at is None or self._backend.rows_alone
        return SMALLEST_CHUNK if starts_small else largest, largest

    def update(self, synthesis: "Synthesis", now: float) -> bool:
        """After any change to it. Says whether a worker could take a step for it."""
        has_work = bool(self._wanted_pieces(synthesis)) or any(self._movable(synthesis))
        is_running = synthesis.is_reading or any(piece.is_running for piece in synthesis.pieces)
        waits = synthesis.is_stream and synthesis.has_begun and not (has_work or is_running)
        if waits or synthesis.is_made:
            self._queue.pop(synthesis, None)
            return False
        if (entry := self._queue.get(synthesis)) is None:
            entry = self._queue[synthesis] = _QueueEntry(now)
        left = synthesis.unspoken_characters * FRAMES_A_CHARACTER * synthesis.frame_cost
        entry.patience = min(2 * left, PATIENCE_SECONDS)
        return has_work

    def _wanted_pieces(self, synthesis: "Synthesis") -> int:
        held = len(synthesis.pieces)
        if not synthesis.has_text or synthesis.is_reading:
            return 0
        if synthesis.is_stream:
            return max(0, (1 if synthesis.silent_at is None else STREAM_PIECES) - held)
        # Where batches change the rounding, pieces enter in whole groups. A lone request's
        # batches then never depend on timing, and it repeats exactly.
        group = max(32, self._backend.max_rows // 2)
        if not self._backend.is_batch_invariant:
            return 0 if held else group
        return 1 if not held else group - held if held <= group // 2 else 0

    def _movable(self, synthesis: "Synthesis") -> Iterator[ActivePiece]:
        """A stream's pieces go one at a time, and only a little ahead of its reader."""
        if not self._backend.is_batch_invariant and any(one.is_running for one in synthesis.pieces):
            return  # which of its pieces share a batch must not depend on timing
        unread = 0
        for place, piece in enumerate(synthesis.pieces):
            if synthesis.is_stream:
                unread += sum(chunk.frames for chunk in piece.chunks)
                if unread >= STREAM_UNREAD_FRAMES:
                    return
            elif self.unread_frames > ALL_UNREAD_FRAMES and (place or piece.chunks):
                return  # only what its reader waits for
            if piece.call and not piece.is_running:
                yield piece
            if piece.call and synthesis.is_stream:
                return

    def _urgency(self, synthesis: "Synthesis", now: float) -> tuple[bool, float]:
        """The listener nearest to silence is first, and the rest follow as their patience ends."""
        entry = self._queue[synthesis]
        if synthesis.is_stream:
            if synthesis.silent_at is None:
                return False, min(now, entry.since + URGENT_SECONDS)
            if synthesis.silent_at < now + URGENT_SECONDS:
                return False, synthesis.silent_at
        return True, entry.since + entry.patience

    def has_work(self) -> bool:
        return any(self._wanted_pieces(own) or any(self._rows(own)) for own in self._queue)

    def next_step(self, now: float) -> Step | None:
        """Hand it to `finish` once it has run."""
        order = sorted(self._queue, key=lambda own: self._urgency(own, now))
        for place, leader in enumerate(order):
            if self._wanted_pieces(leader):
                return self._read(leader)
            if first := next(self._rows(leader), None):
                others = order[place + 1 :]
                can_wait, _ = self._urgency(leader, now)
                if can_wait and (step := self._gather(first, others)):
                    return step
                if not (can_wait and self._awaits_running(first)):
                    return self._begin(self._batch(first, others))
        return None

    def _rows(self, synthesis: "Synthesis") -> Iterator[BatchRow]:
        for piece in self._movable(synthesis):
            if piece.call and not self._is_stage_busy(piece.call.stage):
                yield BatchRow(synthesis, piece, piece.call)

    def _is_stage_busy(self, stage: Stage) -> bool:
        """Return whether a call would only wait for a running one. Its row joins the next batch."""
        return self._backend.serialises_stages and any(
            rows[0].call.stage.name == stage.name for rows in self._running
        )

    def _mates(self, first: BatchRow, others: Iterable["Synthesis"]) -> Iterator[BatchRow]:
        """The first piece of each other request, and then the leader's rest."""
        firsts = (row for own in others for row in islice(self._rows(own), 1))
        rest = (row for row in self._rows(first.synthesis) if row.piece is not first.piece)
        return chain(firsts, rest)

    def _room(self, row: BatchRow) -> int:
        is_shared = row.synthesis.voice.compiled[row.call.stage].shares_batches
        return batch_room(row.cost, self._backend) if is_shared else 0

    def _is_one_batch(self, first: BatchRow) -> bool:
        """Whether all pieces should share this row's batch, which then gets every core."""
        if not first.synthesis.voice.compiled[first.call.stage].prefers_one_batch:
            return False
        return sum(len(own.pieces) for own in self._queue) * first.call.size <= self._room(first)

    def _awaits_running(self, first: BatchRow) -> bool:
        """Whether the steps under way will soon bring their pieces to this row's batch."""
        leads = [rows[0] for rows in self._running]
        are_mates = all(
            own.synthesis.voice is first.synthesis.voice
            and (own.call.stage.is_recurrent or own.cost.of(own.call.size) <= BRIEF_SECONDS)
            for own in leads
        )
        return bool(leads) and are_mates and self._is_one_batch(first)

    def _gather(self, first: BatchRow, others: Sequence["Synthesis"]) -> Step | None:
        """A brief step that lets another piece join the leader's batch, which then waits for it.

        That is the reading of a text, or any stage on the way to one that pieces stay in.
        """
        leader, stage = first.synthesis, first.call.stage
        places = min(self._backend.max_rows, self._room(first) // first.call.size) - 1
        longest = 2 * self._queue[leader].patience  # a short request waits for no long one
        peers = [
            own
            for own in others[: max(0, places)]
            if own.voice is leader.voice and self._queue[own].patience <= longest
        ]
        if stage.is_recurrent or stage is leader.voice.stages.network[0]:
            for own in peers:
                if not own.pieces and self._wanted_pieces(own):
                    return self._read(own)
        for row in islice(self._mates(first, peers), max(0, places) * stage.is_recurrent):
            if row.call.stage is not stage and row.cost.of(row.call.size) <= STEP_SECONDS:
                return self._begin(
                    self._batch(row, [own for own in peers if own is not row.synthesis])
                )
        return None

    def _batch(self, first: BatchRow, others: Sequence["Synthesis"]) -> list[BatchRow]:
        rows, room, cost = [first], self._room(first), first.cost
        longest = units = first.call.size
        if 2 * longest > room:
            return rows
        stage, workers = first.call.stage, self._backend.workers
        ready = (row for row in self._mates(first, others) if row.call.stage is stage)
        candidates = list(islice(ready, self._backend.max_rows * workers - 1))
        # Idle workers get rows of their own. Rows that will come back are shared out among all.
        share = math.ceil((len(candidates) + 1) / (workers - len(self._running)))
        if stage.is_recurrent:
            away = sum(len(own) for own in self._running if own[0].call.stage is stage)
            share = math.ceil((len(candidates) + 1 + away) / workers)
        is_only_batch = self._backend.serialises_stages or self._is_one_batch(first)
        if is_only_batch or not (self._backend.is_batch_invariant or others):
            share = self._backend.max_rows  # no other worker may take its rows meanwhile
        share = min(share, self._backend.max_rows)
        for row in candidates:
            size = row.call.size
            padded = max(longest, size) * (len(rows) + 1)
            pays = cost.per_unit * (padded - units - size) <= cost.fixed * len(rows)
            if len(rows) < share and pays and padded <= room:
                rows.append(row)
                longest, units = max(longest, size), units + size
        return rows

    def _read(self, synthesis: "Synthesis") -> Step:
        wanted, synthesis.is_reading = self._wanted_pieces(synthesis), True
        return Step(synthesis, (), wanted)

    def _begin(self, rows: Sequence[BatchRow]) -> Step:
        self._running.append(rows)
        for row in rows:
            row.piece.is_running = True
        # A listener's chunk that has yet to be sent needs a core too.
        is_sending = rows[0].synthesis.is_stream and rows[0].piece.chunks
        is_wide = len(self._running) == 1 and not (is_sending or self.has_work())
        cores = self._backend.widest if is_wide and len(rows) == 1 else 1
        for row in rows:  # more cores get through a longer chunk in the same time
            row.piece.largest_chunk = self.chunk_frames(row.synthesis, cores)[1]
        return Step(rows[0].synthesis, rows, is_wide=is_wide)

    def finish(self, step: Step, now: float) -> None:
        if not step.rows:
            step.leader.is_reading = False
            return
        self._running = [rows for rows in self._running if rows is not step.rows]
        for row in step.rows:
            row.piece.is_running = False
            if entry := self._queue.get(row.synthesis):
                entry.spent += row.cost.of(row.call.size)
                if entry.spent > TURN_SECONDS:
                    entry.since, entry.spent = now, 0.0
