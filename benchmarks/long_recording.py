"""A voice from one long recording, beside one from the same speech cut and labelled.

`join` makes talk.mp3, its transcript and the labelled clips. `prepare` cuts the recording with and
without the transcript, and compares the texts with the true ones. `score` trains and judges.
`memory` repeats the recording for hours, which needs ffmpeg.
"""

import argparse
import json
import math
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile

from melserve.models.audio.files import read_mono, stated_seconds
from melserve.models.training.corpus.layouts import read_corpus

RATE = 44100
COMMAND = [sys.executable, "-m", "melserve.service.cli"]
CORPORA = {"labelled": "labelled", "transcript": "transcript/talk.mp3", "alone": "alone/talk.mp3"}


def noise(rng):
    """A knock, a rustle, a beep or a few chords, about as loud as speech."""
    kind = rng.integers(4)
    times = np.arange(int(RATE * [0.25, 0.8, 0.4, 4][kind])) / RATE
    hiss = rng.standard_normal(len(times))
    if kind == 0:
        return 0.5 * np.convolve(hiss, np.ones(20) / 10, "same") * np.exp(-30 * times)
    if kind == 1:
        return 0.04 * hiss * np.sin(np.pi * times / times[-1]) ** 2
    if kind == 2:
        return 0.1 * np.sin(2 * np.pi * rng.uniform(400, 2000) * times)
    roots = 220 * 2 ** (rng.integers(12, size=8) / 12)[(2 * times).astype(int)]
    tones = (
        np.sin(2 * np.pi * roots * k * n * times) / n for k in (1, 1.26, 1.5) for n in (1, 2, 3)
    )
    return 0.06 * sum(tones) * np.exp(-4 * (times % 0.5))


def between(rng):
    """A pause of 0 to 3 s beyond the clips' own edges. One in five has a noise in it."""
    pause = np.zeros(int(RATE * min(3, rng.exponential(0.5))))
    return np.concatenate([pause, noise(rng), pause[::2]]) if rng.random() < 0.2 else pause


def write_mp3(path, parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for samples in parts:
            file.write(samples)


def join(options):
    rng, folder = np.random.default_rng(options.seed), options.folder
    clips = {c.text: c for c in read_corpus(options.corpus) if c.name.startswith(options.prefix)}
    (folder / "labelled").mkdir(parents=True)
    texts, parts, spans, speech = [], [], [], 0
    for clip in list(clips.values())[options.skip :]:
        if speech >= 60 * options.minutes * RATE:
            break
        samples = read_mono(clip.path, RATE)
        soundfile.write(folder / "labelled" / f"{len(texts):04}.flac", samples, RATE)
        (folder / "labelled" / f"{len(texts):04}.txt").write_text(clip.text, "utf-8")
        parts.append(between(rng))
        start = sum(map(len, parts))
        spans.append([start / RATE, (start + len(samples)) / RATE, clip.text])
        parts.append(samples)
        texts.append(clip.text)
        speech += len(samples)
    write_mp3(folder / CORPORA["alone"], (p + 1e-4 * rng.standard_normal(len(p)) for p in parts))
    shutil.copytree(folder / "alone", folder / "transcript")
    (folder / "transcript/talk.txt").write_text(" ".join(texts), "utf-8")
    (folder / "truth.json").write_text(json.dumps(spans))
    print(f"{len(texts)} clips, {speech / RATE / 60:.1f} minutes, in {spans[-1][1] / 60:.1f}")


def peak_gb():
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9


def train(corpus, out, steps, **variables):
    """Returns the wall and processor seconds."""
    given = ["train", corpus, "--out", out, "--steps", str(steps)]
    began, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([*COMMAND, *given], check=True, env=os.environ | variables)
    return time.perf_counter() - began, sum(os.times()[2:4]) - before


def report_texts(corpus, truth):
    """The clips of a made corpus against the true sentences that they overlap."""
    import jiwer
    from transformers.models.whisper.english_normalizer import BasicTextNormalizer

    groups = []  # clips and sentences that overlap one another
    for clip in read_corpus(corpus):
        minutes, seconds = clip.path.stem.rpartition("-")[2].removesuffix("s").split("m")
        start = 60 * int(minutes) + float(seconds)
        end = start + soundfile.info(clip.path).duration
        own = {at for at, (a, b, _) in enumerate(truth) if min(b, end) - max(a, start) > 0.4}
        if not groups or groups[-1][0].isdisjoint(own):
            groups.append((set(), []))
        groups[-1][0].update(own)
        groups[-1][1].append(clip.text)
    plain = BasicTextNormalizer()
    true = [plain(" ".join(truth[at][2] for at in sorted(own))) for own, _ in groups]
    made = [plain(" ".join(texts)) for _, texts in groups]
    words = jiwer.process_words(true, made)
    wrong, total = words.substitutions + words.insertions, len(" ".join(made).split())
    share = words.hits / len(plain(" ".join(text for *_, text in truth)).split())
    print(f"{corpus}: {share:.1%} of the words are kept; {wrong} of its {total} words are wrong")
    return [
        (one, other) for one, other in zip(true, made, strict=True) if one.split() != other.split()
    ]


def prepare(options):
    """From an empty cache to the end of the first step."""
    truth = json.loads((options.folder / "truth.json").read_text())
    for name in ("transcript", "alone"):
        out, cache = options.folder / f"prepared-{name}", str(options.folder / f"cache-{name}")
        wall, processor = train(options.folder / CORPORA[name], out, 1, MELSERVE_CACHE=cache)
        peak = peak_gb()
        print(f"{name}: {wall:.0f} s, {processor:.0f} s of processor time, at most {peak:.2f} GB")
        report_texts(out / "corpus", truth)
        shutil.rmtree(out)
        shutil.rmtree(cache)


def memory(options):
    """From an empty cache to the end of the second step."""
    talk, long = options.folder / CORPORA["transcript"], options.folder / "long/talk.mp3"
    long.parent.mkdir()
    repeats = math.ceil(3600 * options.hours / stated_seconds(talk))
    loop = ["-stream_loop", str(repeats - 1), "-i", talk, "-c", "copy", long]
    subprocess.run(["ffmpeg", "-loglevel", "error", *loop], check=True)
    long.with_suffix(".txt").write_text(repeats * (talk.with_suffix(".txt").read_text() + "\n"))
    wall, _ = train(long, long.parent / "voice", 2, MELSERVE_CACHE=str(long.parent / "cache"))
    print(f"{stated_seconds(long) / 3600:.2f} hours: {wall:.0f} s, at most {peak_gb():.2f} GB")


def score(options):
    from benchmarks.panel import Panel
    from melserve import load

    lines = options.texts.read_text("utf-8").splitlines()
    lines = [line for line in lines if 6 <= len(line.split()) <= 14]
    texts = lines[:: len(lines) // options.limit][: options.limit]
    for name in options.voices:
        train(options.folder / CORPORA[name], options.folder / f"voice-{name}", options.steps)
    panel = Panel(second=False)
    for name in options.voices:
        with load(str(options.folder / f"voice-{name}")) as tts:
            panel.report(name, texts, [tts.synthesize(text).samples for text in texts])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    parsers = {run: commands.add_parser(run.__name__) for run in (join, prepare, memory, score)}
    for run, own in parsers.items():
        own.add_argument("folder", type=Path)
        own.set_defaults(run=run)
    add = parsers[join].add_argument
    add("corpus", type=Path, help="cut and labelled clips of one speaker")
    add("--prefix", default="", help="take only the clips whose names start so")
    add("--skip", type=int, default=0, help="pass over so many clips")
    add("--minutes", type=float, default=10)
    add("--seed", type=int, default=0)
    parsers[memory].add_argument("--hours", type=float, default=3)
    add = parsers[score].add_argument
    add("texts", type=Path, help="sentences that the speaker did not read")
    add("--limit", type=int, default=150)
    add("--steps", type=int, default=600)
    add("--voices", nargs="+", choices=CORPORA, default=list(CORPORA))
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
