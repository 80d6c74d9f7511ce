"""The corpus of `de-fastspeech2`: Kerstin's recordings, with less noise and at one level."""

import argparse
from pathlib import Path

import numpy as np
import soundfile
from scipy import ndimage, signal

from melserve.models.audio.files import read_mono

RATE, HELD_OUT = 22050, 32
LEVEL = 10 ** (-23 / 20)  # that of the English voices
RUMBLE_HZ, NOISE_PERCENTILE, LOWEST_GAIN = 70, 4, 0.2


def without_noise(samples):
    """Subtracts the spectrum of the clip's quietest frames."""
    frames = {"nperseg": 1024, "noverlap": 768}
    spectrum = signal.stft(samples, **frames)[2]
    power = np.abs(spectrum) ** 2
    is_quiet = power.sum(0) <= np.percentile(power.sum(0), NOISE_PERCENTILE)
    noise = ndimage.uniform_filter(power[:, is_quiet].mean(1, keepdims=True), (5, 1))
    gain = 1 - 2 * noise / (ndimage.uniform_filter(power, 3) + 1e-20)
    return signal.istft(spectrum * gain.clip(LOWEST_GAIN, 1), **frames)[1][: len(samples)]


def cleaned(samples):
    high_pass = signal.butter(2, RUMBLE_HZ, "highpass", fs=RATE, output="sos")
    samples = without_noise(signal.sosfiltfilt(high_pass, samples))
    return samples * min(LEVEL / samples.std(), 0.99 / np.abs(samples).max())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verified", type=Path, help="that folder of rhasspy/dataset-voice-kerstin")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    lines = sorted((options.verified / "metadata.csv").read_text("utf-8").splitlines())[:-HELD_OUT]
    # Nothing says how she read a number.
    lines = [line for line in lines if not any(map(str.isdecimal, line.partition("|")[2]))]
    (options.out / "wavs").mkdir(parents=True, exist_ok=True)
    for name in (line.partition("|")[0] for line in lines):
        samples = read_mono(options.verified / f"{name}.flac", RATE, 30)
        soundfile.write(options.out / "wavs" / f"{name}.wav", cleaned(samples), RATE)
    (options.out / "metadata.csv").write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main()
