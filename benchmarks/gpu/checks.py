"""The report's checks of the product. Each prints what it found, and raises on a fault."""

import logging.handlers
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
import torch

import melserve
from benchmarks.gpu.bursts import HollowBackend, get_stage_graphs, run_bursts
from benchmarks.gpu.loading import load_voices
from benchmarks.texts import texts
from melserve.models.loading import ENGLISH_VOICES
from melserve.service.cli import main
from tests import training
from tests.servers import ServerProcess


def check_serving(options):
    """Real requests to a real server."""
    with (
        ServerProcess("--device", options.device, "--workers", 2) as server,
        ThreadPoolExecutor(16) as pool,
    ):
        print(server.client.get("/ready").json())
        kinds = ({}, {"stream": True}, {"format": "mel"}, {"format": "mp3"})
        bodies = [{"voice": voice, **kind} for voice in ENGLISH_VOICES for kind in kinds] * 4
        replies = list(
            pool.map(lambda body, text: server.post(text=text, **body), bodies, texts(60, 0))
        )
        assert all(reply.status_code == 200 and len(reply.content) > 5000 for reply in replies)
        assert server.client.get("/health").is_success
        print(f"{len(replies)} requests answered")


def check_bursts(options):
    """Many shapes of batch, from lone requests to 250 at once."""
    requests = options.requests or (500 if options.is_rehearsal else 2000)
    with load_voices(options, ENGLISH_VOICES, HollowBackend) as tts:
        gpu = tts._engine.backend.gpu
        recorded, outcome = len(gpu.graphs), run_bursts(tts, requests)
        print(f"{requests:,} requests took {outcome.calls.total():,} steps")
        print(f"{outcome.replayed_share:.2%} of them replayed one of {recorded} graphs")
        print(f"scratch memory: {gpu.scratch_bytes >> 20} of {gpu.max_scratch_bytes >> 20} MiB")
        assert outcome.replayed_share > 0.99 and len(gpu.graphs) == recorded
        assert gpu.scratch_bytes <= gpu.max_scratch_bytes


@contextmanager
def _restrict_memory(options, runs):
    """Leave memory for a few rows. The graphs have their own, so they are disabled."""
    with ExitStack() as stack:
        for run in runs:
            stack.enter_context(patch.object(run, "graphs", []))
        if options.is_rehearsal:
            function = runs[0].function

            def scarce(*inputs):
                if len(inputs[0]) > 2:
                    raise torch.OutOfMemoryError
                return function(*inputs)

            stack.enter_context(patch.object(runs[0], "function", scarce))
        else:
            torch.cuda.empty_cache()
            allowed = torch.cuda.memory_reserved() + 224 * 2**20
            torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
            stack.callback(torch.cuda.set_per_process_memory_fraction, 1.0)
        yield


def check_memory(options):
    """A batch that runs out of memory is split, and its request succeeds."""
    splits = logging.handlers.BufferingHandler(1000)
    logging.getLogger("melserve.service.engine.worker").addHandler(splits)
    with load_voices(options, ["lj-fastspeech2"], HollowBackend) as tts:
        batch = list(islice(texts(100, 0), 96))
        expected = [speech.duration for speech in tts.synthesize(batch)]
        with _restrict_memory(options, get_stage_graphs(tts)):
            durations = [speech.duration for speech in tts.synthesize(batch)]
        print(f"{len(splits.buffer)} batches were split")
        assert splits.buffer and np.allclose(durations, expected, rtol=0.02)
        assert tts.synthesize(batch[0]).duration and tts._engine.is_ready


def check_training(options):
    """A few steps of each network, and then the result speaks."""
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus")
        corpus.mkdir()
        with melserve.load("lj-fastspeech2", device="cpu") as tts:
            for index, text in enumerate(training.TEXTS):
                soundfile.write(corpus / f"{index}.wav", tts.synthesize(text).samples, 22050)
                (corpus / f"{index}.txt").write_text(text)
        for model in ("fastspeech2", "tacotron2", "vocoder"):
            out = Path(scratch, model)
            given = ["train", str(corpus), "--model", model, "--out", str(out)]
            if options.is_rehearsal:
                given = training.arguments(corpus, out, model)
            assert main([*given, "--steps", "4", "--device", options.device]) == 0
            chosen = {"vocoder": str(out)} if model == "vocoder" else {"voice": out}
            with melserve.load(**chosen, device=options.device, precision="fp32") as tts:
                assert tts.synthesize("Go on.", max_decoder_steps=8).duration
            print(f"{model}: 4 steps")
