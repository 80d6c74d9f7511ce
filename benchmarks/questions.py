"""How far a question ends above the same words as a statement, and what that costs in quality."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.panel import SPEECH_RATE, floats
from melserve.models.audio.mel import MelConvention
from melserve.models.training.judges import Naturalness
from melserve.models.training.pitch import track_pitch
from tests.servers import ServerProcess

LAST_FRAMES = 9  # a tenth of a second


def final_pitch(samples):
    """In semitones: the median of the last voiced frames that are loud enough to hear."""
    hz, voiced = track_pitch(samples, mel := MelConvention())
    levels = samples[: len(samples) // mel.hop * mel.hop].reshape(-1, mel.hop).std(1)
    heard = voiced[: len(levels)] & (levels > 0.05 * levels.max())
    return 12 * np.log2(np.median(hz[: len(levels)][heard][-LAST_FRAMES:]))


def report(label, speak, questions, judge):
    asked, stated = ([speak(text[:-1] + mark) for text in questions] for mark in "?.")
    rises = np.array([final_pitch(a) - final_pitch(s) for a, s in zip(asked, stated, strict=True)])
    scores = [np.mean([judge.score(own, SPEECH_RATE) for own in kind]) for kind in (asked, stated)]
    print(
        f"{label:36}{np.mean(rises >= 2):4.0%} rise, median {np.median(rises):+.1f} semitones; "
        f"predicted MOS {scores[0]:.3f}, as statements {scores[1]:.3f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=Path, default=Path(__file__).with_name("questions.txt"))
    parser.add_argument("--voices", nargs="+", default=["en-fastspeech2", "lj-fastspeech2"])
    options = parser.parse_args()
    questions, judge = options.texts.read_text("utf-8").splitlines(), Naturalness()
    with ServerProcess(*(f"--voice={voice}" for voice in options.voices)) as server:
        for voice in server.client.get("/voices").json()["voices"]:
            for speaker in voice["speakers"]:
                fields = {"voice": voice["name"], "speaker": speaker, "format": "pcm"}

                def speak(text, fields=fields):
                    return floats(server.post(text=text, **fields).content)

                report(f"{voice['name']}, {speaker}", speak, questions, judge)


if __name__ == "__main__":
    main()
