"""`melserve evaluate`."""

import json
import time
from pathlib import Path
from typing import Any

import torch

from melserve.models.errors import InputError, MelserveError
from melserve.models.text_files import read_text_file
from melserve.models.training.judges import Judges
from melserve.service.commands.tuning import tune_for_judging, tune_for_speaking
from melserve.service.library.speech import Speech
from melserve.service.library.synthesizer import Synthesizer, load
from melserve.service.settings import EvaluateSettings, SpeakingSettings


def _speak(tts: Synthesizer, text: str, **fields: Any) -> Speech:
    try:
        return tts.synthesize(text, **fields)
    except InputError as error:
        raise MelserveError(f"cannot speak {text[:80]!r}: {error}") from error


def _read_texts(path: Path) -> list[str]:
    """Parse lines of the form text, id|text, or LJ Speech's id|text|normalized text."""
    texts = []
    for line_number, line in enumerate(read_text_file(path).split("\n"), 1):
        cells = [cell.strip() for cell in line.split("|")]
        if not any(cells):
            continue
        # A last column that is much shorter than an earlier one is a speaker or a note.
        is_text_last = 2 * len(cells[-1]) >= max(map(len, cells[1:]), default=0)
        if not (cells[-1] and is_text_last):
            raise MelserveError(f"{path}, line {line_number}: expected text or id|text")
        texts.append(cells[-1])
    return texts


def run(settings: EvaluateSettings) -> None:
    texts = _read_texts(settings.texts)[: settings.limit]
    if not texts:
        raise MelserveError(f"{settings.texts} holds no text")
    tune_for_speaking(settings)
    options = settings.model_dump(include=set(SpeakingSettings.model_fields))
    with load(settings.voice, **options) as tts:
        voice = next(iter(tts.voices.values()))
        judges = Judges(torch.device(tts.device), voice.language)
        began = time.perf_counter()
        spoken = [_speak(tts, text) for text in texts]  # one at a time, as a lone caller would
        seconds = time.perf_counter() - began
        report: dict[str, object] = {"voice": voice.name, "texts": len(texts)}
        report["stop_failures"] = sum(own.stop_reason not in ("gate", "duration") for own in spoken)
        if "stop_threshold" in voice.controls:
            unguarded = (_speak(tts, text, format="mel", guard=False) for text in texts)
            report["stop_failures_without_guard"] = sum(
                own.stop_reason != "gate" for own in unguarded
            )
    report["times_real_time"] = round(sum(own.duration for own in spoken) / seconds, 1)
    tune_for_judging()
    scores = judges.score(texts, [own.samples for own in spoken], voice.sample_rate)
    print(json.dumps(report | scores._asdict(), indent=1))
