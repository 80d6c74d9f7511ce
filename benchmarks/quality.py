"""Word error rate, predicted MOS and median pitch through HTTP, beside Piper and Kokoro."""

import argparse
from pathlib import Path

from benchmarks.panel import SPEECH_RATE, Panel, floats
from benchmarks.peers import piper_audio
from melserve.models.audio.files import resample
from melserve.models.loading import ENGLISH_VOICES
from recipes import kokoro
from recipes.make_corpus import DEFAULT_SPEAKER
from tests.servers import ServerProcess


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("texts", type=Path, help="a prompt a line")
    add("--limit", type=int, default=300)
    add("--voices", nargs="*", default=ENGLISH_VOICES)
    add("--speakers", nargs="+", help="of those voices; by default, all")
    add("--precisions", nargs="+", default=["auto"])
    add("--vocoder", help="serve the voices with this one")
    add("--piper", nargs="*", default=[DEFAULT_SPEAKER], help="its voices; none to leave it out")
    add("--kokoro", nargs="+", type=Path, default=[], help="its speakers' style files")
    add("--second-judges", action="store_true")
    options = parser.parse_args()
    texts = options.texts.read_text("utf-8").splitlines()[: options.limit]
    panel = Panel(options.second_judges)
    for speaker in options.piper:
        panel.report(speaker, texts, [floats(piper_audio(text, 1, speaker)) for text in texts])
    for style in options.kokoro:
        clips = (kokoro.speak(text, style) for text in texts)
        panel.report(
            f"Kokoro, {style.stem}",
            texts,
            [resample(own, kokoro.SAMPLE_RATE, SPEECH_RATE) for own in clips],
        )
    served = [f"--voice={voice}" for voice in options.voices]
    served += ["--vocoder", options.vocoder] if options.vocoder else []
    for precision in options.precisions if served else ():
        with ServerProcess("--precision", precision, *served) as server:
            for voice in server.client.get("/voices").json()["voices"]:
                for speaker in voice["speakers"]:
                    if options.speakers and speaker not in options.speakers:
                        continue
                    fields = {"voice": voice["name"], "speaker": speaker, "format": "pcm"}
                    clips = [floats(server.post(text=text, **fields).content) for text in texts]
                    panel.report(f"{voice['name']}, {speaker}, {precision}", texts, clips)


if __name__ == "__main__":
    main()
