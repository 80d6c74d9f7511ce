"""Bursts of mixed requests, which force every shape of batch."""

import asyncio
import random
from collections import Counter
from functools import cache
from typing import NamedTuple

import torch

from benchmarks.texts import sentence
from melserve.service.engine.backends.cuda.backend import CudaBackend, Variant
from melserve.service.engine.backends.cuda.graphs import StageGraphs

FRAMES_A_TOKEN = 6
LENGTHS = (10, 15, 30, 45, 60, 100, 100, 200, 400)  # in characters


def _hollow(stage):
    """A function with the stage's shapes and the pace of speech, and none of its arithmetic."""

    @cache
    def outputs_of(*likes):
        weights = {name: own.to("meta") for name, own in stage.state_dict(keep_vars=True).items()}
        weights |= {name: own.to("meta") for name, own in stage.named_buffers()}
        inputs = [torch.empty(1, *shape, dtype=dtype, device="meta") for shape, dtype in likes]
        return torch.func.functional_call(stage, weights, tuple(stage.first_step(*inputs)))

    def run(*inputs):
        rows, given = len(inputs[0]), dict(zip(stage.inputs, inputs, strict=True))
        likes = outputs_of(*((own.shape[1:], own.dtype) for own in inputs))
        outputs = [torch.zeros((), dtype=own.dtype).expand(rows, *own.shape[1:]) for own in likes]
        if "speed" in given:  # FastSpeech2's encoder
            outputs[1] = FRAMES_A_TOKEN * (given["tokens"] > 0)
        if stage.is_recurrent:
            steps, kept = inputs[-1].shape[1], stage.state_size
            outputs[kept:] = (
                own[:, None].expand(rows, steps, *own.shape[1:]) for own in outputs[kept:]
            )
            frames = torch.arange(1, steps + 1) * stage.network.config.reduction
            last = given["lengths"][:, None] - 1
            outputs[-1] = (given["peak"][:, None] + frames // FRAMES_A_TOKEN).minimum(last)
            outputs[kept + 1] = (outputs[-1] == last).float() - 0.5  # the stop logits
        return outputs

    return run


class HollowBackend(CudaBackend):
    """For a simulation: all is real but the networks, and so nothing is checked against them."""

    def get_variants(self, stage):
        return [Variant("fp32")]

    def create_graphs(self, stage, precision):
        run = _hollow(stage)
        return StageGraphs(stage, lambda _, *inputs: run(*inputs), self.gpu)

    def check(self, stage, run, probed):
        pass


def get_stage_graphs(tts):
    """Return the `StageGraphs` of all the voices, each once."""
    compiled = (stage for voice in tts._engine.voices.values() for stage in voice.compiled.values())
    return list(dict.fromkeys(stage.run.graphs for stage in compiled))


def count_calls(tts):
    return sum((graphs.call_counts for graphs in get_stage_graphs(tts)), Counter())


class Outcome(NamedTuple):
    calls: Counter
    seconds_of_speech: float

    @property
    def replayed_share(self):
        return self.calls["replayed"] / self.calls.total()


async def _request(tts, draw, fields):
    voice = draw.choice(list(tts.voices))
    fields = {"voice": voice, "speed": draw.choice((1, 1, 1, 0.8, 1.3)), **fields.get(voice, {})}
    text = sentence(draw, draw.choice(LENGTHS))
    kind = draw.random()
    if kind < 0.45:
        with tts.stream(text, **fields) as stream:
            return sum([len(own.samples) / own.sample_rate async for own in stream])
    texts = [text] * (draw.randint(2, 8) if kind > 0.97 else 1)
    speeches = await tts.asynthesize(texts, format="mel" if kind < 0.55 else "wav", **fields)
    return sum(own.duration for own in speeches)


def run_bursts(tts, requests, fields=None):
    """From lone requests to 250 at once. `fields` are added for each voice that they name."""
    before = count_calls(tts)
    draw = random.Random(0)

    async def all_bursts():
        left, seconds = requests, 0
        while left:
            size = min(left, int(250 ** draw.random()))
            jobs = [_request(tts, draw, fields or {}) for _ in range(size)]
            left, seconds = left - size, seconds + sum(await asyncio.gather(*jobs))
        return seconds

    seconds = asyncio.run(all_bursts())
    return Outcome(count_calls(tts) - before, seconds)
