"""Give a corpus the rising questions that its teacher never spoke, by resynthesising their ends.

A decoder that has never met a rise follows its habit, and not the pitch that it is given.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import soundfile
import torch

from melserve.models.audio.files import read_mono
from melserve.models.audio.mel import mel_spectrogram
from melserve.models.loading import load_vocoder
from melserve.models.text.en.questions import asks_yes_or_no
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config
from melserve.models.training.pitch import track_pitch
from melserve.models.vocoders.base import Excitation
from melserve.models.vocoders.source_filter import SourceFilter

STATEMENTS_FOR_EACH_ASKED = 6
RISE_SECONDS, RISE_SEMITONES = (0.25, 0.5), (1, 6)  # ranges, so that the given pitch is needed
FADE_FRAMES = 3


@torch.inference_mode()
def with_rise(samples: np.ndarray, vocoder: SourceFilter, draw: random.Random) -> np.ndarray:
    hop = vocoder.mel.hop
    samples = samples[: len(samples) // hop * hop]
    levels = samples.reshape(-1, hop).std(1)
    hz, voiced = (own[: len(levels)] for own in track_pitch(samples, vocoder.mel))
    end = np.flatnonzero(voiced & (levels > 0.1 * levels.max()))[-1]
    start = max(0, end - round(draw.uniform(*RISE_SECONDS) * vocoder.mel.frame_rate))
    usual, frames = np.median(hz[voiced]), np.arange(len(hz))
    ends = np.log([hz[start], usual * 2 ** (draw.uniform(*RISE_SEMITONES) / 12)])
    rising = np.where(frames < start, hz, np.exp(np.interp(frames, [start, end], ends)))

    mel = mel_spectrogram(torch.from_numpy(samples), vocoder.mel)[None, : len(hz)]
    old, new = (torch.from_numpy(own).float()[None, :, None] for own in (hz, rising))
    mask, zero = torch.ones_like(old, dtype=torch.bool), torch.zeros(1, dtype=torch.int64)
    offsets = vocoder.filters(vocoder.analyse(mel, mask)[0], old, mask)
    wave = vocoder.oscillate(new, mask, Excitation(zero, zero.double(), zero, zero + 1.0))
    made = vocoder.render(mel, offsets, wave, mask, zero)[0].numpy()
    # Unvoiced sounds keep their recording, since pulses at a high pitch would buzz in them.
    is_replaced = (frames > start) & voiced & (frames <= end + FADE_FRAMES)
    faded = np.convolve(is_replaced, np.ones(FADE_FRAMES) / FADE_FRAMES, "same")
    share = np.interp(np.arange(len(samples)) / hop, frames, faded)
    return samples + (made - samples) * share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="from make_corpus, with several speakers")
    parser.add_argument("--vocoder", required=True)
    options = parser.parse_args()
    vocoder, draw = load_vocoder(options.vocoder), random.Random(0)
    front_end, rate = FrontEnd(new_text_config("phonemes")), vocoder.mel.sample_rate
    metadata, lines = options.corpus / "metadata.csv", []
    for number, line in enumerate(metadata.read_text("utf-8").splitlines()):
        name, speaker, text = line.split("|")
        is_chosen = text[-1] == "?" or number % STATEMENTS_FOR_EACH_ASKED == 0
        asked = text[:-1] + "?"
        rises = is_chosen and name[0] != "q" and asks_yes_or_no(front_end.transcript(asked).words)
        if rises:
            samples = read_mono(options.corpus / "wavs" / f"{name}.wav", rate)
            risen = with_rise(samples, vocoder, draw)
            soundfile.write(options.corpus / "wavs" / f"q{name}.wav", risen, rate)
            lines.append(f"q{name}|{speaker}|{asked}")
        if not (rises and text == asked):
            lines.append(line)
    metadata.write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main()
