"""The Python API, as a program uses it."""

import asyncio
import gc
import io
import itertools
import random
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile

import melserve
from tests.servers import wait_until

TEXT = "Dr. Vale paid $40.25 on Jan. 5, 2020. Was that all?\n\n- It was **not** much"


def samples_of(chunks):
    return np.concatenate([chunk.samples for chunk in chunks])


def is_idle(tts):
    return tts._engine.is_idle and not len(tts._engine.workers.scheduler)


def test_speech_is_what_the_server_sends(tts, server, voice, tmp_path):
    fields = {"voice": voice, "speed": 1.1, "sample_rate": 16000}
    speech, result = tts.synthesize(TEXT, **fields), server.result(text=TEXT, **fields)
    assert (speech.samples.dtype, speech.sample_rate) == (np.float32, 16000)
    assert [[w.text, w.start, w.end, [*w.span]] for w in speech.words] == [
        [*word.values()] for word in result["words"]
    ]
    for name in ("duration", "frames", "stop_reason", "normalized_text", "warnings"):
        assert getattr(speech, name) == result[name]
    sent = soundfile.read(io.BytesIO(server.post(text=TEXT, **fields).content))[0]
    np.testing.assert_allclose(speech.samples, sent, atol=1e-3)
    speech.save(tmp_path / "speech.flac")
    np.testing.assert_allclose(soundfile.read(tmp_path / "speech.flac")[0], sent, atol=1e-3)


def test_a_list_gives_a_list_and_a_mel_can_be_saved(tts, tmp_path):
    one, two = tts.synthesize(["One.", "Two. Three."], format="mel", include=["alignments"])
    assert [len(own.alignments) for own in (one, two)] == [1, 2]
    two.save(tmp_path / "two.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "two.npy"), two.mel)


@pytest.mark.parametrize("seed", range(3))
def test_random_fragments_give_the_whole_texts_sound_and_words(tts, voice, seed):
    cuts = sorted(random.Random(seed).sample(range(len(TEXT)), 20))
    fragments = (TEXT[start:stop] for start, stop in itertools.pairwise([0, *cuts, None]))
    fields = {"voice": voice, "sample_rate": [None, 8000, 48000][seed]}
    chunks, whole = list(tts.stream(fragments, **fields)), tts.synthesize(TEXT, **fields)
    np.testing.assert_allclose(samples_of(chunks), whole.samples, atol=1e-3)
    assert [word for chunk in chunks for word in chunk.words] == whole.words


def test_sound_comes_while_the_iterable_waits(tts):
    heard = threading.Event()

    def fragments():
        yield "Here is one. And then "
        assert heard.wait(60)
        yield "another."

    words = []
    for chunk in tts.stream(fragments()):
        words += [word.text for word in chunk.words]
        if "one" in words:
            heard.set()
    assert words == ["Here", "is", "one", "And", "then", "another"]


def test_push_flush_and_cancel(tts):
    with tts.stream() as stream:
        stream.push("One moment")
        stream.flush()
        for chunk in stream:
            if chunk.words and chunk.words[-1].text == "moment":
                stream.cancel()
    assert stream.normalized_text in ("", "One moment.") and is_idle(tts)


def test_leaving_early_stops_the_work_even_of_an_endless_text(tts):
    for _ in zip(range(5), tts.stream(itertools.repeat("On and on. ")), strict=False):
        pass
    tts.stream("Never read.")
    gc.collect()
    wait_until(lambda: is_idle(tts))


def test_async_forms_and_a_plain_call_inside_a_running_loop(tts):
    async def fragments():
        for word in re.findall(r"\S+\s*", TEXT):
            await asyncio.sleep(0)
            yield word

    async def main():
        plain = tts.synthesize(TEXT)
        one, [two] = await asyncio.gather(tts.asynthesize(TEXT), tts.asynthesize([TEXT]))
        streamed = samples_of([chunk async for chunk in tts.stream(fragments())])
        for samples in (one.samples, two.samples, streamed):
            np.testing.assert_allclose(samples, plain.samples, atol=1e-3)
        task = asyncio.create_task(tts.asynthesize("On and on. " * 2000))
        await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert is_idle(tts)


def broken():
    yield "Fine so far. "
    raise ZeroDivisionError("the caller's own")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda tts: tts.synthesize("Hi.", speed=9), "speed"),
        (lambda tts: tts.synthesize("Hi.", tempo=2), "tempo: unknown field"),
        (lambda tts: tts.synthesize("Hi.", voice="nobody"), "lj-tacotron2"),
        (lambda tts: tts.synthesize(["Hi.", "🎉"]), r"text\[1\]"),
        (lambda tts: tts.synthesize("Hi.").mel, 'format="mel"'),
        (lambda tts: tts.synthesize("Hi.").save("speech.txt"), ".wav"),
        (lambda tts: list(tts.stream(["🎉"])), "nothing to speak"),
        (lambda tts: list(tts.stream([b"Hi."])), "not bytes"),
        (lambda tts: list(tts.stream("Hi.", format="mel")), "audio format"),
        (lambda tts: list(tts.stream(broken())), "the caller's own"),
        (lambda _: melserve.load("nobody"), "nobody"),
        (lambda _: melserve.load(port=80), "port: unknown field"),
    ],
)
def test_a_fault_names_its_cause(tts, call, cause):
    with pytest.raises((melserve.MelserveError, ZeroDivisionError), match=cause):
        call(tts)
    gc.collect()
    wait_until(lambda: is_idle(tts))


@pytest.mark.parametrize("is_fragmented", [False, True])
def test_second_loop_resumes_stream(tts, is_fragmented):
    stream = tts.stream(iter(TEXT) if is_fragmented else TEXT, sample_rate=16000)
    first_chunk = next(iter(stream))
    samples = samples_of([first_chunk, *stream])
    np.testing.assert_allclose(samples, tts.synthesize(TEXT, sample_rate=16000).samples, atol=1e-3)
    assert not list(stream) and is_idle(tts)


def test_second_async_loop_resumes_stream(tts):
    async def iter_fragments():
        for character in TEXT:
            yield character

    async def read_stream():
        stream = tts.stream(iter_fragments())
        first_chunk = await anext(aiter(stream))
        await asyncio.sleep(0.01)  # the loop finalizes the first iterator
        return samples_of([first_chunk] + [chunk async for chunk in stream])

    np.testing.assert_allclose(asyncio.run(read_stream()), tts.synthesize(TEXT).samples, atol=1e-3)


def test_dropped_stream_cancels_async_source(tts):
    async def read_first_chunk():
        is_closed = asyncio.Event()

        async def iter_fragments():
            try:
                yield "Here is one. And then another "
                await asyncio.Event().wait()
            finally:
                is_closed.set()

        async for _ in tts.stream(iter_fragments()):
            break
        await asyncio.wait_for(is_closed.wait(), 60)

    asyncio.run(read_first_chunk())
    assert is_idle(tts)


def test_stream_raises_when_read_after_cancelled_reader(tts):
    async def read_after_timeout():
        stream = tts.stream()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(aiter(stream)), 0.01)
        with pytest.raises(melserve.MelserveError, match="interrupted"):
            await anext(aiter(stream))

    asyncio.run(read_after_timeout())
    assert is_idle(tts)


FORKING_HOST = """
import os, signal, melserve
tts = melserve.load("lj-fastspeech2")
stream = tts.stream("One. Two.")
iterator = iter(stream)
next(iterator)
if os.fork() == 0:
    signal.alarm(60)
    for call in (lambda: tts.synthesize("Hi."), lambda: next(iterator), lambda: list(stream)):
        try:
            call()
        except melserve.MelserveError as error:
            print("fork()" in str(error), flush=True)
    tts.close()
    print(melserve.load("lj-fastspeech2").synthesize("Hi.").normalized_text, flush=True)
    os._exit(0)
os.wait()
print(bool(list(iterator)))
"""


def test_forked_child_gets_error_and_can_load_again():
    process = subprocess.run([sys.executable, "-c", FORKING_HOST], capture_output=True, text=True)
    assert process.stdout.split() == ["True", "True", "True", "Hi.", "True"], process.stderr


HOST = """
import logging, sys, threading, torch, melserve
def state():
    return (torch.get_num_threads(), sys.getswitchinterval(), torch.get_rng_state().tolist(),
            logging.root.handlers[:], logging.getLogger("melserve").level, torch.is_grad_enabled(),
            1e-310 * 1 > 0, threading.active_count())
before = state()
with melserve.load("lj-fastspeech2") as tts:
    tts.synthesize("Hello.")
    assert state()[:-1] == before[:-1]
assert state() == before and "fastapi" not in sys.modules
melserve.load("lj-fastspeech2").stream("Left open at the exit.")
"""


def test_the_host_program_is_left_alone():
    ended = subprocess.run(
        [sys.executable, "-c", HOST], capture_output=True, text=True, timeout=120
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")
