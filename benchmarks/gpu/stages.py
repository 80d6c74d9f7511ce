"""Each stage alone: its error against fp32, its operators, and its time on the device."""

import statistics
import tempfile
import time
from functools import partial

import torch

from benchmarks.gpu.loading import load_voices
from benchmarks.gpu.operators import count_operators
from benchmarks.peers import FRAMES
from benchmarks.works import prepare_work
from melserve.models.loading import ENGLISH_VOICES, load_voice
from melserve.service.engine import preparation
from melserve.service.engine.backends.cuda.weights import get_weights
from melserve.service.engine.backends.eager import (
    TOLERANCE,
    EagerBackend,
    compute_relative_error,
    tensors,
    without_padding,
)

FULL_SIZE = ("tacotron2", "own-conformer")  # both with HiFi-GAN V1, and random weights
MAX_ERRORS = {"fp16": TOLERANCE, "fp32": 1e-3}
SENTENCE_LENGTHS = {"tokens": 100, "frames": FRAMES, "kept": FRAMES, "steps": FRAMES}
TIMED_BATCH_SIZES = (1, 16)


def create_sentence_inputs(stage, example, batch_size):
    """Return the inputs of `example`, with their values repeated to the lengths of a sentence."""
    inputs = []
    for (axes, _), tensor in zip(stage.inputs.values(), tensors(example), strict=True):
        if axes and axes[0] in SENTENCE_LENGTHS:
            length = SENTENCE_LENGTHS[axes[0]]
            tensor = tensor[:, torch.arange(length) % tensor.shape[1]]
        inputs.append(tensor.repeat_interleave(batch_size, 0).numpy())
    inputs[list(stage.inputs).index("lengths")][:] = length
    return inputs


def measure_milliseconds(run, repeat_count=11):
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        run()
        durations.append(time.perf_counter() - start)
    return 1000 * statistics.median(durations)


def _describe_timings(stage, run, example):
    """The first figure is the whole call's, and the second its graph's alone, with its copies."""
    for batch_size in TIMED_BATCH_SIZES:
        inputs = create_sentence_inputs(stage, example, batch_size)
        graph = run.graphs._select_graph(inputs)
        inputs = [array[: graph.shape.batch_size] for array in inputs]
        call = measure_milliseconds(partial(run, inputs))
        device = measure_milliseconds(partial(run.graphs._stream.run, graph.graph.replay))
        yield f"batch {len(inputs[0])}: {call:.2f} ms, {device:.2f} on the device"


def _check_stage(label, stage, compiled, example, is_timed):
    run = compiled.run
    actual = without_padding(run(example.inputs), example.outputs)
    expected = tensors(example.outputs)
    error = compute_relative_error(stage.compared(*actual), stage.compared(*expected))
    weights = get_weights(run.graphs.stage)
    inputs = [tensor.to(weights[0].device) for tensor in tensors(example.inputs)]
    counts = count_operators(partial(run.graphs.function, *inputs), weights)
    print(
        f"{label}: {compiled.precision}, error {error:.1e}, {len(run.graphs.graphs)} graphs, "
        f"{counts.operator_count} torch operators that move {counts.byte_count / 1e6:.0f} MB"
    )
    if is_timed:
        print("   ", "; ".join(_describe_timings(stage, run, example.inputs)))
    assert error < MAX_ERRORS[compiled.precision]
    assert run.graphs.graphs
    assert counts.weight_cast_count == 0


def check_stages(options):
    """Each stage against fp32 on the CPU, with its operators on a probe of 64 frames. The times
    are for sentences of 100 tokens and 560 frames, or for 32 frames of Tacotron2's decoder."""
    names = ENGLISH_VOICES if options.is_rehearsal else (*ENGLISH_VOICES, *FULL_SIZE)
    cpu = EagerBackend(torch.device("cpu"))
    with load_voices(options, names) as tts, tempfile.TemporaryDirectory() as directory:
        for name, voice in tts._engine.voices.items():
            reference = preparation.stages_of(load_voice(prepare_work(name, directory).voice))
            reference.vocode.eval()
            examples, _, _ = preparation.speak_probes(reference, cpu)
            stages = (*voice.stages.network, voice.stages.vocode)
            for stage, (example, *_) in zip(stages, examples.values(), strict=True):
                label = f"{name}, {stage.name}"
                _check_stage(label, stage, voice.compiled[stage], example, not options.is_rehearsal)
        gpu = tts._engine.backend.gpu
        print(f"{len(gpu.graphs)} graphs, with {gpu.scratch_bytes >> 20} MiB of scratch memory")
