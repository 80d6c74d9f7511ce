"""The GPU's backend: on simulated streams and graphs, and on a GPU where there is one."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

import melserve
from benchmarks.gpu.bursts import HollowBackend, count_calls, get_stage_graphs, run_bursts
from benchmarks.gpu.operators import count_operators
from melserve.models.loading import load_voice
from melserve.models.tacotron2.config import SMALL
from melserve.service.engine.backends.cuda import fusion, gpu, graphs, shapes
from melserve.service.engine.backends.cuda.backend import CudaBackend, Variant
from tests.simulated_cuda import CudaGraph, Event, simulated_cuda
from tests.support import (
    assert_stream_and_batch_invariance,
    build_half_rate_voice,
    speak,
    untrained,
)

TEXTS = ["The kettle is on the stove.", "Go on.", "Nobody has come to take it off yet."]
TIMEOUT_SECONDS = 60


class Fp32Backend(CudaBackend):
    """Without fp16's rounding, any fault of padding or of shared weights shows plainly."""

    def get_variants(self, stage):
        return [Variant("fp32")]


@pytest.fixture
def few_shapes(monkeypatch):
    monkeypatch.setattr(shapes, "BATCH_SIZES", (1, 4))
    monkeypatch.setattr(shapes, "TOKEN_COUNTS", (96,))
    monkeypatch.setattr(shapes, "FRAME_COUNTS", (224,))


def check_speech(tts, voice, tolerance):
    fields = {"max_decoder_steps": 45}
    expected = speak(load_voice(voice), TEXTS, **fields)
    for order in ([0, 1, 2], [2, 0], [1]):  # what one batch leaves behind must not reach the next
        texts = [TEXTS[index] for index in order]
        mels = tts.synthesize(texts, format="mel", **fields)
        audios = tts.synthesize(texts, **fields)
        for index, mel, audio in zip(order, mels, audios, strict=True):
            assert abs(mel.mel[:24] - expected[index].mel[:24]).mean() < tolerance
            assert audio.samples.std() == pytest.approx(expected[index].samples.std(), rel=0.1)


@pytest.mark.parametrize(
    ("kind", "precision", "tolerance"), [(Fp32Backend, "fp32", 1e-3), (CudaBackend, "fp16", 0.03)]
)
def test_replayed_graphs_match_fp32(few_shapes, caplog, voice, kind, precision, tolerance):
    with simulated_cuda(kind) as cuda, melserve.load(voice, device="cpu") as tts:
        capture_count = cuda.capture_count
        earlier_calls = count_calls(tts)
        check_speech(tts, voice, tolerance)
        assert set(count_calls(tts) - earlier_calls) == {"replayed"}
        assert cuda.capture_count == capture_count, "a request waited for a capture"
    assert tts.precision == precision
    assert not caplog.records


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_cuda_matches_cpu(caplog, voice, precision):
    with melserve.load(voice, device="cuda", precision=precision) as tts:
        check_speech(tts, voice, 1e-3 if precision == "fp32" else 0.1)
    assert not caplog.records


def test_stream_matches_call_without_graph(few_shapes, voice):
    with simulated_cuda(Fp32Backend), melserve.load(voice, device="cpu") as tts:
        streamed = np.concatenate([chunk.samples for chunk in tts.stream(TEXTS[2])])
        for stage_graphs in get_stage_graphs(tts):
            stage_graphs.graphs.clear()
        np.testing.assert_allclose(streamed, tts.synthesize(TEXTS[2]).samples, atol=0.02)


def test_half_rate_voice_is_stream_and_batch_invariant(few_shapes, caplog):
    with simulated_cuda(Fp32Backend), melserve.load(build_half_rate_voice(), device="cpu") as tts:
        earlier_calls = count_calls(tts)
        assert_stream_and_batch_invariance(tts, TEXTS, 5e-3)
        assert set(count_calls(tts) - earlier_calls) == {"replayed"}
    assert not caplog.records


def test_batch_larger_than_any_graph_is_replayed_in_parts(few_shapes, monkeypatch, voice):
    monkeypatch.setattr(shapes, "BATCH_SIZES", (1, 2))
    with simulated_cuda(Fp32Backend), melserve.load(voice, device="cpu") as tts:
        earlier_calls = count_calls(tts)
        check_speech(tts, voice, 1e-3)
        assert set(count_calls(tts) - earlier_calls) == {"replayed"}


def test_voices_of_one_shape_share_graphs_and_keep_their_weights(few_shapes):
    def load_retrained():
        voice = load_voice("lj-fastspeech2")
        voice.network.projection.bias.data += 0.5
        voice.network.embedding.weight.data *= 0.9
        return voice

    loaders = {"original": partial(load_voice, "lj-fastspeech2"), "retrained": load_retrained}
    expected = {
        name: speak(load(), TEXTS[:1], format="mel")[0].mel for name, load in loaders.items()
    }
    assert abs(expected["original"][:24] - expected["retrained"][:24]).mean() > 0.1
    with simulated_cuda(Fp32Backend) as cuda, melserve.load("lj-fastspeech2", device="cpu") as tts:
        capture_count = cuda.capture_count
        tts._engine.load({name: load() for name, load in loaders.items()}).result()  # like SIGHUP
        assert cuda.capture_count == capture_count

        def check_voice(name):
            mel = tts.synthesize(TEXTS[0], voice=name, format="mel").mel
            np.testing.assert_allclose(mel, expected[name], atol=1e-3)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(check_voice, [*loaders] * 4))


def test_bursts_replay_graphs_and_reload_destroys_none():
    with simulated_cuda(HollowBackend) as cuda, melserve.load(device="cpu") as tts:
        capture_count = cuda.capture_count
        assert run_bursts(tts, 200).replayed_share > 0.99
        assert cuda.capture_count == capture_count
        tts._engine.load({"other": untrained(SMALL)}).result()
        gc.collect()
        assert cuda.capture_count > capture_count
        assert cuda.destroyed_count == 0


def test_requests_finish_during_capture(few_shapes, monkeypatch):
    is_capturing = threading.Event()
    may_continue = threading.Event()
    capture_begin = CudaGraph.capture_begin

    def capture_slowly(*arguments):
        is_capturing.set()
        assert may_continue.wait(TIMEOUT_SECONDS)
        capture_begin(*arguments)

    with simulated_cuda(HollowBackend), melserve.load("lj-fastspeech2", device="cpu") as tts:
        monkeypatch.setattr(CudaGraph, "capture_begin", capture_slowly)
        reload = tts._engine.load({"other": untrained(SMALL)})
        assert is_capturing.wait(TIMEOUT_SECONDS)
        assert tts.synthesize(TEXTS[0]).duration > 1
        may_continue.set()
        reload.result()


@pytest.mark.parametrize("limit", ["scratch", "count"])
def test_capture_stops_at_limit_and_speech_continues(few_shapes, monkeypatch, limit):
    with simulated_cuda(HollowBackend) as cuda:
        if limit == "scratch":
            cuda.graph_bytes = int(gpu.MAX_SCRATCH_BYTES / 3.5)
        else:
            monkeypatch.setattr(gpu, "MAX_GRAPHS", 3)
        with melserve.load("lj-fastspeech2", device="cpu") as tts:
            assert cuda.capture_count == 3
            assert tts.synthesize(TEXTS[0]).duration > 1
            assert tts._engine.backend.gpu.scratch_bytes <= gpu.MAX_SCRATCH_BYTES


def test_graph_with_wrong_output_is_kept_but_never_replayed(few_shapes, monkeypatch, caplog):
    monkeypatch.setattr(CudaGraph, "replay", lambda _: None)
    with simulated_cuda(Fp32Backend) as cuda, melserve.load("lj-fastspeech2", device="cpu") as tts:
        check_speech(tts, "lj-fastspeech2", 1e-3)
        gc.collect()
        assert set(count_calls(tts)) == {"launched"}
        assert cuda.capture_count > cuda.destroyed_count == 0
    assert "no CUDA graphs for the vocoder: relative error 1.000" in caplog.text


def test_kernels_that_cannot_be_built_leave_plain_fp16(few_shapes, monkeypatch, caplog):
    def fail_to_build(stage):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(fusion, "supports_kernels", lambda device: True)
    monkeypatch.setattr(fusion, "fuse_stage", fail_to_build)
    with simulated_cuda(), melserve.load("lj-tacotron2", device="cpu") as tts:
        check_speech(tts, "lj-tacotron2", 0.03)
        voice = tts._engine.voice(None)
        assert voice.compiled[voice.stages.network[1]].precision == "fp16"
    assert "no fused kernels for the decoder: Failed to find C compiler" in caplog.text


def test_other_stages_run_while_vocoder_is_busy(few_shapes, monkeypatch):
    is_waiting = threading.Event()
    has_finished = threading.Event()

    class SlowEvent(Event):
        def synchronize(self):
            is_waiting.set()
            assert has_finished.wait(TIMEOUT_SECONDS)

    with simulated_cuda(HollowBackend), melserve.load("lj-fastspeech2", device="cpu") as tts:
        stream = tts._engine.backend.gpu.get_stream("vocoder")
        monkeypatch.setattr(stream, "_finished", SlowEvent(blocking=True))
        with ThreadPoolExecutor() as pool:
            audios = [pool.submit(tts.synthesize, text) for text in TEXTS * 2]
            assert is_waiting.wait(TIMEOUT_SECONDS)
            assert tts.synthesize(TEXTS[1], format="mel").duration
            assert not any(audio.done() for audio in audios)
            has_finished.set()
            assert all(audio.result().duration for audio in audios)


def test_replayed_step_calls_no_torch_operator(few_shapes, monkeypatch):
    """Each operator would release the interpreter's lock, and then wait to get it back."""
    with simulated_cuda(HollowBackend), melserve.load("lj-tacotron2", device="cpu") as tts:
        monkeypatch.setattr(CudaGraph, "replay", lambda _: None)
        voice = tts._engine.voice(None)
        run = voice.compiled[voice.stages.network[1]].run
        columns = [array.copy() for array in run.graphs.graphs[-1].inputs]
        run(columns)  # it loads the voice's weights
        assert count_operators(partial(run, columns)).operator_count == 0


def test_fill_input_pads_rows_with_zeros_and_batch_with_valid_values():
    target = np.full((3, 3), np.nan)
    graphs._fill_input(target, [np.array([5.0, 6.0, 7.0]), np.array([8.0])])
    assert target.tolist() == [[5, 6, 7], [8, 0, 0], [1, 1, 1]]


def get_fp32_precisions():
    operators = (torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn)
    return [operator.fp32_precision for operator in operators]


@pytest.mark.parametrize(
    "configure_host",
    [
        lambda: None,
        lambda: torch.set_float32_matmul_precision("high"),
        lambda: setattr(torch.backends.cudnn.conv, "fp32_precision", "ieee"),
        lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
    ],
)
def test_stage_runs_without_tf32_and_restores_host_settings(few_shapes, configure_host):
    precisions_in_stage = []
    with simulated_cuda(Fp32Backend), melserve.load("lj-fastspeech2", device="cpu") as tts:
        encoder = get_stage_graphs(tts)[-1].stage
        encoder.register_forward_hook(lambda *_: precisions_in_stage.append(get_fp32_precisions()))
        original = get_fp32_precisions()
        try:
            configure_host()
            expected = get_fp32_precisions()
            tts.synthesize("Go on, and on, " * 9 + "and on.")  # too long for a graph
            assert get_fp32_precisions() == expected
        finally:
            torch.set_float32_matmul_precision("highest")
            torch.backends.cuda.matmul.fp32_precision = original[0]
            torch.backends.cudnn.conv.fp32_precision = original[1]
    assert precisions_in_stage == [["ieee"] * 3]
