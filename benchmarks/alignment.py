"""Features and alignment: their speed from a cold cache, their agreement with TextGrids, and how
many right and wrong transcripts the check leaves out."""

import argparse
import os
import random
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from praatio import textgrid

from melserve.models.loading import load_voice
from melserve.models.text.frontend import FrontEnd
from melserve.models.training.alignment.chain import Transcript
from melserve.models.training.alignment.durations import align
from melserve.models.training.corpus.layouts import read_corpus
from melserve.models.training.features import prepare_recordings
from melserve.models.training.prepare import prepare_utterances
from melserve.service.commands.tuning import tune_for_training

CONFIG = load_voice("lj-fastspeech2").config


def aligned(clips, config=CONFIG):
    """For each usable recording: it, its transcript, and its durations or its fault."""
    front_end = FrontEnd(config.text)
    recordings = prepare_recordings(clips, config.mel, [])
    pairs = [(item, Transcript.of(front_end.transcript(item.clip.text))) for item in recordings]
    return [(*pair, result) for pair, result in zip(pairs, align(pairs, config), strict=True)]


def boundary_errors(results, clips):
    """In seconds, at both ends of each word, in the clips whose TextGrid has as many words."""
    grids, errors = {clip.path: clip.textgrid for clip in clips}, []
    for recording, transcript, durations in results:
        if not (grid := grids[recording.clip.path]) or isinstance(durations, str):
            continue
        words = textgrid.openTextgrid(str(grid), False).getTier("words").entries
        if len(words) == len(transcript.word_tokens):
            times = (np.append(0, durations.cumsum()) - 0.5) / CONFIG.mel.frame_rate
            errors += list((times[transcript.word_tokens] - [word[:2] for word in words]).flat)
    return np.array(errors)


def spoil(words, other, at):
    """By the kind of mistake, the words with it. `other` are another clip's."""
    return {
        "another clip's text": other,
        "half is missing": words[: len(words) // 2],
        "three words are missing": words[:at] + words[at + 3 :],
        "three words are added": words[:at] + other[:3] + words[at:],
        "three words are replaced": words[:at] + other[:3] + words[at + 3 :],
    }


def report_check(clips, config):
    """One clip in ten of those with six words or more is spoilt, and the aligner learns from it."""

    def left_out(own):
        skipped = []
        prepare_utterances(prepare_recordings(own, config.mel, skipped), config, skipped)
        return {clip.name for clip, reason in skipped if "does not fit" in reason}

    wrongly = left_out(clips)
    print(f"right transcripts: {len(wrongly)} of {len(clips)} left out", *sorted(wrongly))
    rng, spoilt, kinds = random.Random(1), list(clips), {}
    long = [at for at, clip in enumerate(clips) if len(clip.text.split()) >= 6]
    long.sort(key=lambda at: len(clips[at].text))
    for count, rank in enumerate(rng.sample(range(len(long)), len(long) // 10)):
        clip = clips[long[rank]]
        other = next(clips[at].text for at in long[rank::-1] + long if clips[at].text != clip.text)
        words = clip.text.split()
        kind, wrong = list(spoil(words, other.split(), rng.randrange(len(words) - 2)).items())[
            count % 5
        ]
        spoilt[long[rank]] = replace(clip, text=" ".join(wrong))
        kinds.setdefault(kind, set()).add(clip.name)
    caught = left_out(spoilt)
    for kind, names in kinds.items():
        print(f"{kind}: {len(names & caught)} of {len(names)} left out")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--alignments", type=Path)
    parser.add_argument(
        "--check", metavar="VOICE", help="measure the check, with this one's symbols"
    )
    options = parser.parse_args()
    tune_for_training()
    clips = read_corpus(options.corpus, options.alignments)
    if options.check:
        report_check(clips, load_voice(options.check).config)
        return
    plain = [replace(clip, textgrid=None) for clip in clips]
    for part in (plain[:2], plain):  # the first loads the dictionary and the compiled kernels
        with TemporaryDirectory() as os.environ["MELSERVE_CACHE"]:
            began = time.perf_counter()
            results = aligned(part)
            seconds = time.perf_counter() - began
    speech = sum(recording.frames for recording, _, _ in results) / CONFIG.mel.frame_rate
    print(f"{speech / 60:.1f} minutes in {seconds:.1f} s: {speech / seconds:.0f} times real time")
    print(f"{sum(isinstance(result, str) for *_, result in results)} of {len(results)} misfits")
    if len(errors := boundary_errors(results, clips)):
        print(f"{np.mean(np.abs(errors) < 0.05):.1%} of {len(errors)} word boundaries within 50 ms")


if __name__ == "__main__":
    main()
