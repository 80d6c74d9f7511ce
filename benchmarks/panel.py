"""The judges of the quality benchmarks. The second pair only confirms: no decision rests on it."""

import re
from statistics import mean

import jiwer
import numpy as np
import torch

from melserve.models.audio.files import resample
from melserve.models.audio.mel import MelConvention
from melserve.models.training.judges import RATE, Judges
from melserve.models.training.pitch import track_pitch
from melserve.models.training.precision import mixed_precision

CPU, SPEECH_RATE = torch.device("cpu"), 22050
SPELLER = "facebook/wav2vec2-base-960h"


def floats(pcm):
    return np.frombuffer(pcm, "<i2") / np.float32(32768)


def plain_words(text):
    return re.findall(r"[a-z']+", text.lower())


class Speller:
    """wav2vec2. It has no language model, so it neither mends a word nor drops a repeated one."""

    def __init__(self):
        from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

        self._processor = Wav2Vec2Processor.from_pretrained(SPELLER)
        self._model = Wav2Vec2ForCTC.from_pretrained(SPELLER).eval()

    @torch.inference_mode()
    def words(self, samples):
        audio = resample(samples, SPEECH_RATE, RATE)
        inputs = self._processor(audio, sampling_rate=RATE, return_tensors="pt").input_values
        with mixed_precision(CPU):
            tokens = self._model(inputs).logits.argmax(-1)
        return plain_words(self._processor.batch_decode(tokens)[0])


def _dnsmos(samples):
    from speechmos import dnsmos

    # It repeats a short clip to fill its window, and would score up to nine shifts of that.
    audio = resample(samples, SPEECH_RATE, RATE).clip(-1, 1)
    return dnsmos.run(np.resize(audio, max(len(audio), int(dnsmos.INPUT_LENGTH * RATE))), RATE)


class Panel:
    def __init__(self, second):
        self._judges, self._speller = Judges(CPU), Speller() if second else None

    def report(self, label, texts, clips):
        errors, naturalness = self._judges.score(texts, clips, SPEECH_RATE)
        tracks = (track_pitch(samples, MelConvention()) for samples in clips)
        pitch = np.median(np.concatenate([hz[voiced] for hz, voiced in tracks]))
        line = f"{label:34} WER {errors:5.2f}%  predicted MOS {naturalness:.3f}  {pitch:5.1f} Hz"
        if self._speller:
            heard = [" ".join(self._speller.words(samples)) for samples in clips]
            errors = 100 * jiwer.wer([" ".join(plain_words(text)) for text in texts], heard)
            scores = [_dnsmos(samples) for samples in clips]
            overall, p808 = (mean(s[key] for s in scores) for key in ("ovrl_mos", "p808_mos"))
            line += f"  wav2vec2 WER {errors:5.2f}%  DNSMOS {overall:.3f}, P.808 {p808:.3f}"
        print(line, flush=True)
