"""The scheduler alone, on stand-ins with known costs and a clock that the test holds."""

from collections import deque
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from melserve.service.engine import scheduler as rules
from melserve.service.engine.backends.eager import Compiled, EagerBackend
from melserve.service.engine.cost import Cost
from melserve.service.engine.runners.base import Call
from melserve.service.engine.scheduler import Scheduler


class Stage:
    def __init__(self, is_recurrent=False):
        self.is_recurrent = is_recurrent


# Batches pay for all but HEAVY: their fixed cost is that of 32 units.
SHARED, RECURRENT, HEAVY = Stage(), Stage(is_recurrent=True), Stage()
LARGE = Stage(is_recurrent=True)  # it prefers one batch
COSTS = dict.fromkeys((SHARED, RECURRENT, LARGE), Cost(0.032, 0.001)) | {HEAVY: Cost(0.001, 0.006)}
VOICE = SimpleNamespace(
    costs=COSTS,
    compiled={stage: Compiled(None, prefers_one_batch=stage is LARGE) for stage in COSTS},
    stages=SimpleNamespace(network=[SHARED]),
)


class Request:
    has_begun, has_text, is_reading, is_made = True, False, False, False

    def __init__(self, sizes, stage=HEAVY, stream=False, silent_at=None, frame_cost=0.006):
        self.voice = VOICE
        self.frame_cost = frame_cost
        self.is_stream, self.silent_at, self.unspoken_characters = (
            stream,
            silent_at,
            sum(sizes) // 5,
        )
        self.pieces = deque(
            SimpleNamespace(call=Call(stage, (), size), chunks=[], is_running=False)
            for size in sizes
        )


def scheduler_of(*requests, workers=1):
    backend = EagerBackend(torch.device("cpu"))
    backend.workers = workers
    scheduler = Scheduler(backend)
    for request in requests:
        scheduler.update(request, 0)
    return scheduler


def leaders(scheduler, now):
    return [step.leader for step in iter(lambda: scheduler.next_step(now), None)]


def test_first_audio_then_listeners_by_their_silence_then_whole_replies():
    whole, new = Request([32]), Request([32], stream=True)
    soon, sooner, fed = (Request([32], stream=True, silent_at=at) for at in (0.6, 0.3, 9))
    fed.unspoken_characters = 5000
    scheduler = scheduler_of(fed, whole, soon, sooner, new, workers=9)
    assert leaders(scheduler, 0.1) == [new, sooner, soon, whole, fed]


def test_a_listener_who_has_fallen_silent_goes_ahead_of_a_newcomer_but_not_for_ever():
    new, silent = Request([32], stream=True), Request([32], stream=True, silent_at=0.4)
    assert leaders(scheduler_of(new, silent, workers=9), 0.5) == [silent, new]
    new, silent = Request([32], stream=True), Request([32], stream=True, silent_at=1.4)
    assert leaders(scheduler_of(new, silent, workers=9), 1.5) == [new, silent]


def test_a_short_request_goes_ahead_of_a_long_one_until_that_has_lost_its_patience():
    long, short = Request([32] * 30), Request([32])
    scheduler = scheduler_of(long)
    scheduler.update(short, 1)
    scheduler.finish(step := scheduler.next_step(1), 1)
    assert step.leader is short
    scheduler.finish(scheduler.next_step(rules.PATIENCE_SECONDS), rules.PATIENCE_SECONDS)
    assert scheduler.next_step(rules.PATIENCE_SECONDS).leader is long


def test_chunks_fit_a_step_whatever_the_voice_and_a_stream_starts_small():
    scheduler = scheduler_of()
    sizes = [scheduler.chunk_frames(Request([], frame_cost=cost)) for cost in (1e-6, 2e-4, 1)]
    assert sizes == [(512, 512), (128, 128), (32, 32)]
    assert scheduler.chunk_frames(Request([], stream=True, frame_cost=1e-6)) == (32, 256)
    lone = [scheduler.chunk_frames(Request([], stream=own), cores=2) for own in (False, True)]
    assert lone == [(128, 128), (32, 64)]


def test_a_listener_with_speech_in_hand_takes_no_place_in_the_queue():
    fed, hungry, new = (Request([32], stream=True, silent_at=at) for at in (5, 0.5, None))
    scheduler = scheduler_of(fed, hungry, new, whole := Request([32], silent_at=5))
    assert scheduler.queued(0) == [hungry, new, whole]
    assert fed in scheduler.queued(4.5)


def test_each_requests_first_piece_joins_before_the_leaders_second():
    leader, other = Request([64] * 5, SHARED), Request([64] * 9, SHARED)
    step = scheduler_of(leader, other).next_step(0)
    assert [row.synthesis for row in step.rows] == [leader, other, leader]


def test_a_recurrent_batch_waits_for_a_peers_brief_step_but_a_listener_does_not():
    for stream, expected in ((False, HEAVY), (True, RECURRENT)):
        leader, peer = Request([8], RECURRENT, stream), Request([8])
        assert scheduler_of(leader, peer).next_step(0).rows[0].call.stage is expected


def test_idle_workers_get_rows_of_their_own_and_a_lone_step_gets_their_cores():
    scheduler = scheduler_of(*(Request([8], SHARED) for _ in range(6)), workers=2)
    steps = [scheduler.next_step(0) for _ in range(2)]
    assert [(len(step.rows), step.is_wide) for step in steps] == [(3, False), (3, False)]
    assert scheduler_of(Request([8]), workers=2).next_step(0).is_wide


def test_a_large_recurrent_stage_takes_one_batch_on_all_cores_while_that_fits():
    step = scheduler_of(*(Request([8], LARGE) for _ in range(6)), workers=2).next_step(0)
    assert (len(step.rows), step.is_wide) == (6, True)
    scheduler = scheduler_of(*(Request([8], LARGE) for _ in range(30)), workers=2)
    assert [len(scheduler.next_step(0).rows) for _ in range(2)] == [15, 15]


@pytest.mark.parametrize(
    ("frames", "stream", "waits"), [(2, False, True), (2, True, False), (32, False, False)]
)
def test_that_batch_waits_only_for_a_brief_step_and_never_holds_up_a_listener(
    frames, stream, waits
):
    scheduler = scheduler_of(mate := Request([frames]), workers=2)
    running = scheduler.next_step(0)
    scheduler.update(Request([8], LARGE, stream), 0)
    assert (scheduler.next_step(0) is None) == waits
    scheduler.finish(running, 0)
    mate.pieces[0].call = Call(LARGE, (), 8)
    if waits:
        assert len(scheduler.next_step(0).rows) == 2


def test_a_listener_whose_buffer_is_full_does_not_count():
    scheduler = scheduler_of(listener := Request([32] * 999, stream=True))
    assert (len(scheduler), scheduler.queued_characters(0)) == (1, rules.STREAM_CHARACTERS)
    listener.pieces[0].chunks.append(SimpleNamespace(frames=rules.STREAM_UNREAD_FRAMES))
    assert not scheduler.update(listener, 0)
    assert (len(scheduler), scheduler.queued_characters(0), scheduler.next_step(0)) == (0, 0, None)


def test_with_too_much_unread_only_what_a_reader_waits_for_moves():
    scheduler = scheduler_of(request := Request([32] * 3), workers=9)
    scheduler.unread_frames = rules.ALL_UNREAD_FRAMES + 1
    assert leaders(scheduler, 0) == [request] and request.pieces[0].is_running


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.lists(st.integers(1, 99), min_size=1, max_size=6), st.sampled_from(list(COSTS))
        ),
        max_size=12,
    )
)
def test_every_piece_moves_and_no_batch_passes_its_bound_or_costs_more_than_its_rows(shapes):
    requests = [Request(*shape) for shape in shapes]
    scheduler = scheduler_of(*requests)
    while step := scheduler.next_step(0):
        [stage] = {row.call.stage for row in step.rows}
        sizes = [row.call.size for row in step.rows]
        cost = COSTS[stage].of(max(sizes) * len(sizes))
        assert len(sizes) == 1 or cost <= rules.LONGEST_BATCH_SECONDS
        assert cost <= sum(map(COSTS[stage].of, sizes)) + 1e-9
        scheduler.finish(step, 0)
        for row in step.rows:
            row.piece.call = None
    assert not any(piece.call for request in requests for piece in request.pieces)
