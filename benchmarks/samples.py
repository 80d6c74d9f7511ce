"""Our voices and Piper on the texts of other systems' samples, and of real recordings."""

import argparse
from pathlib import Path

from benchmarks.panel import SPEECH_RATE, Panel, floats
from benchmarks.peers import piper_audio
from melserve.models.audio.files import read_mono
from melserve.models.loading import ENGLISH_VOICES
from melserve.models.training.corpus.layouts import read_corpus
from tests.servers import ServerProcess


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, nargs="+", help="corpora, each of one system")
    parser.add_argument("--recordings", type=Path, required=True, help="a corpus of real speech")
    options = parser.parse_args()
    real = {clip.path.stem: clip for clip in read_corpus(options.recordings)}
    panel = Panel(second=False)
    with ServerProcess() as server:
        for folder in options.samples:
            clips = read_corpus(folder)
            texts = [clip.text for clip in clips]
            print(f"{len(texts)} texts")
            panel.report(folder.name, texts, [read_mono(c.path, SPEECH_RATE) for c in clips])
            if all(clip.path.stem in real for clip in clips):
                paths = (real[clip.path.stem].path for clip in clips)
                panel.report("recordings", texts, [read_mono(p, SPEECH_RATE) for p in paths])
            panel.report("Piper", texts, [floats(piper_audio(text, 1)) for text in texts])
            for voice in ENGLISH_VOICES:
                replies = (server.post(text=text, voice=voice, format="pcm") for text in texts)
                panel.report(voice, texts, [floats(reply.content) for reply in replies])


if __name__ == "__main__":
    main()
