"""The engine through the Python API, and how near each stage is to the machine's arithmetic."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import onnx.parser
import onnxruntime
import torch

import melserve
from benchmarks.measure import Timing, aside, measure
from benchmarks.texts import texts
from benchmarks.works import prepare_work


def client(tts, **fields):
    return lambda text: (tts.synthesize(text, **fields).duration, None)


def listen(tts, text, fields):
    """The seconds of speech, and when the first of it came."""
    chunks = [
        (time.perf_counter(), len(own.samples) / own.sample_rate)
        for own in tts.stream(text, **fields)
    ]
    return sum(seconds for _, seconds in chunks), chunks[0][0]


def _onnx_product(matrix):
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 20]> '
        "square (float[N, N] a) => (float[N, N] b) {b = MatMul(a, a)}"
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda: session.run(None, {"a": matrix})


def arithmetic_limit(device):
    """Multiply-adds a second of a large product in fp32, on all cores."""
    size = 4096 if device.type == "cuda" else 1024
    matrix = torch.randn(size, size, device=device)

    def once(multiply):
        began = time.perf_counter()
        multiply()
        getattr(torch, device.type).synchronize()
        return time.perf_counter() - began

    # On AMD's processors torch's library leaves AVX-512 unused, and ONNX Runtime's does not.
    ways = [lambda: matrix @ matrix, *([_onnx_product(matrix.numpy())] if matrix.is_cpu else [])]
    return size**3 / min(sorted(once(way) for _ in range(100))[10] for way in ways)


def report_stages(tts, fields, seconds):
    """For one client. The arithmetic is what a whole sentence needs, without any overlap."""
    engine, source, spoken = tts._engine, texts(100, 0), []
    voice, registry = engine.voice(None), engine.metrics.registry

    def clocks():
        names = ["text", *(stage.name for stage in voice.costs)]
        read = registry.get_sample_value
        return {name: read("melserve_stage_seconds_sum", {"stage": name}) or 0 for name in names}

    before, began = clocks(), time.perf_counter()
    while (elapsed := time.perf_counter() - began) < seconds:
        spoken.append(tts.synthesize(next(source), **fields))
    spent = {name: total - before[name] for name, total in clocks().items()}
    for name, own in spent.items():
        print(f"  {name:8}{1000 * own / len(spoken):8.2f} ms a sentence")
    print(f"  the rest{1000 * (elapsed - sum(spent.values())) / len(spoken):8.2f} ms")
    rate = vocoder_products(voice) * sum(own.frames for own in spoken) / spent["vocoder"]
    limit = aside(arithmetic_limit, engine.backend.device)
    print(f"  vocoder: {2 * rate / 1e9:.0f} GFLOP/s, {rate / limit:.0%} of {2 * limit / 1e9:.0f}")


def vocoder_products(voice):
    """Multiply-adds a frame: each weight is used once at each position that its layer sees."""
    vocoder, total, rate = voice.stages.vocode.vocoder, 0, 1
    if not hasattr(vocoder, "upsamplers"):
        return sum(weight.numel() for weight in vocoder.parameters())

    def weights(*modules):
        return sum(weight.numel() for module in modules for weight in module.parameters())

    count = len(vocoder.config.block_kernels)
    for level, (upsampler, stride) in enumerate(
        zip(vocoder.upsamplers, vocoder.config.strides, strict=True)
    ):
        total += rate * weights(upsampler)
        rate *= stride
        total += rate * weights(*vocoder.blocks[level * count : (level + 1) * count])
    return total + weights(vocoder.first) + rate * weights(vocoder.last)


def open_loop(tts, fields, rate, seconds):
    """Streams that arrive at a fixed rate, whatever the engine's state."""

    def timed(text, due):
        speech, first = listen(tts, text, fields)
        return speech, first - due, time.perf_counter() - due

    began, jobs = time.perf_counter(), []
    with ThreadPoolExecutor(1024) as pool:
        for index, text in zip(range(int(rate * seconds)), texts(100, 0), strict=False):
            time.sleep(max(0, (due := began + index / rate) - time.perf_counter()))
            jobs.append(pool.submit(timed, text, due))
    speech, firsts, totals = zip(*(job.result() for job in jobs), strict=True)
    return Timing(sum(speech) / (time.perf_counter() - began), firsts, totals)


def report(tts, fields, options):
    for clients in options.clients:
        for format in ("mel", "wav"):
            speak = client(tts, format=format, **fields)
            timing = measure(lambda speak=speak: speak, clients, 100, options.seconds)
            print(f"  {format:6}{clients:3} clients {timing}")
        timing = measure(
            lambda: lambda text: listen(tts, text, fields), clients, 100, options.seconds
        )
        print(f"  stream{clients:3} clients {timing}")
    if options.rate:
        timing = open_loop(tts, fields, options.rate, options.seconds)
        print(f"  {options.rate:g} streams a second {timing}")
    report_stages(tts, fields, options.seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", default=["lj-fastspeech2", "tacotron2", "conformer"])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--clients", type=int, nargs="*", default=[1])
    parser.add_argument("--rate", type=float, help="also start this many streams a second")
    options = parser.parse_args()
    for name in options.works:
        with tempfile.TemporaryDirectory() as scratch:
            work = aside(prepare_work, name, scratch)
            with melserve.load(work.voice, device=options.device) as tts:
                print(f"{name}: {tts.precision}")
                report(tts, work.fields(100), options)


if __name__ == "__main__":
    main()
