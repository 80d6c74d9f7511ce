"""Make a corpus from prompts that Piper or Kokoro reads. Run again, it goes on."""

import argparse
from collections.abc import Iterable
from functools import cache, partial
from itertools import cycle
from multiprocessing import Pool
from pathlib import Path
from typing import TextIO

import numpy as np
import onnxruntime
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from melserve.models.atomic_files import replacing
from recipes import kokoro, prompts

# Less noise than Piper's default, so that the sound follows from the text and can be learned.
# One gain for all clips keeps their loudness even.
STEADY = SynthesisConfig(noise_scale=0.4, noise_w_scale=0.2, normalize_audio=False)
DEFAULT_SPEAKER = "en_US-ljspeech-medium"


@cache
def load_piper(speaker: str, threads: int | None = None) -> PiperVoice:
    locale, name, quality = speaker.split("-")
    file = f"{locale[:2]}/{locale}/{name}/{quality}/{speaker}.onnx"
    _, model = (hf_hub_download("rhasspy/piper-voices", file + end) for end in (".json", ""))
    voice = PiperVoice.load(model)
    if threads:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        voice.session = onnxruntime.InferenceSession(model, options)
    return voice


def speak(options: argparse.Namespace, speaker: str, text: str) -> tuple[np.ndarray, int]:
    if options.kokoro_styles:
        return kokoro.speak(text, options.kokoro_styles / f"{speaker}.bin"), kokoro.SAMPLE_RATE
    voice = load_piper(speaker, 1)
    parts = voice.synthesize(text, None if options.lively else STEADY)
    return np.concatenate([part.audio_float_array for part in parts]), voice.config.sample_rate


def record(options: argparse.Namespace, prompt: tuple[str, str, str]) -> tuple[str, float]:
    name, speaker, text = prompt
    path = options.out / "wavs" / f"{name}.wav"
    if not path.exists():
        with replacing(path) as draft:
            soundfile.write(draft, *speak(options, speaker, text), format="wav")
    columns = [name, speaker, text] if len(options.speaker) > 1 else [name, text]
    return "|".join(columns) + "\n", soundfile.info(path).duration


def record_all(
    options: argparse.Namespace, prefix: str, texts: Iterable[str], hours: float, metadata: TextIO
) -> None:
    seconds, turns = 0.0, zip(cycle(options.speaker), texts)
    named = ((f"{prefix}{number:06}", *turn) for number, turn in enumerate(turns))
    with Pool(options.processes) as pool:
        results = pool.imap(partial(record, options), named)
        while seconds < hours * 3600:
            line, duration = next(results)
            metadata.write(line)
            seconds += duration


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompts", type=Path, nargs="+", help="a sentence or id|sentence a line")
    add("--held-out", type=Path, nargs="+", required=True, help="the evaluation texts")
    add("--out", type=Path, required=True)
    add("--minutes", type=float, default=360, help="of ordinary sentences")
    add("--rarer-minutes", type=float, default=0, help="of questions, letters, numbers and lists")
    add("--speaker", nargs="+", default=[DEFAULT_SPEAKER], help="they take the prompts in turn")
    add("--kokoro-styles", type=Path, metavar="DIR", help="Kokoro reads, with these SPEAKER.bin")
    add("--lively", action="store_true", help="use Piper's own default settings")
    add("--processes", type=int)
    options = parser.parse_args()
    held_out = (text for path in options.held_out for text in prompts.read_prompts(path))
    banned = {run for text in held_out for run in prompts.word_runs(text)}
    pools = [prompts.usable_sentences(source, banned) for source in options.prompts]
    rarer = (t for t in prompts.rarer_kinds(pools) if banned.isdisjoint(prompts.word_runs(t)))
    options.out.mkdir(parents=True, exist_ok=True)
    with (options.out / "metadata.csv").open("w", 1, "utf-8") as metadata:
        record_all(options, "r", rarer, options.rarer_minutes / 60, metadata)
        record_all(options, "", prompts.sentences(pools), options.minutes / 60, metadata)


if __name__ == "__main__":
    main()
