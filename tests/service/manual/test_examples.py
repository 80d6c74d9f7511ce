"""The commands and the code of the README, the guides and the reference pages that have any."""

import shutil
from zipfile import ZipFile

import pytest

import melserve
from melserve.models.loading import load_voice
from melserve.models.voice import write_voice
from tests.manual import ROOT, code_blocks, page, pointed_at
from tests.service.manual.terminal import Terminal

FRAMEWORKS = ("from pipecat", "from livekit")  # `make clients` runs their examples
ENGLISH = [
    "The train leaves early in the morning, before the shops are open.",
    "We walked along the river until it began to rain.",
    "Nobody in the village had ever seen such a large fish.",
    "She closed the window and went back to her book.",
    "A little sugar makes the sauce taste much better.",
    "They promised to write to us as soon as they arrived.",
]


def own_voice(folder):
    write_voice(folder / "my-voice", load_voice("lj-fastspeech2"))


def texts(folder):
    (folder / "chapter.md").write_text("# One\n\nIt was late. The *ship* had gone.\n")
    (folder / "prompts.txt").write_text("The ship had gone.\n")


def checkpoint(folder):
    with ZipFile(ROOT / "tests/models/importers/recorded/paddlespeech-speakers-joined.zip") as case:
        case.extractall(folder / "case")
    shutil.make_archive(folder / "checkpoint", "zip", folder / "case/files")


def long_recording(folder):
    (folder / "script.txt").write_text(" ".join(ENGLISH))
    with melserve.load("en-fastspeech2", precision="fp32-batched") as tts:
        tts.synthesize('<break time="1s"/>'.join(ENGLISH)).save(folder / "talk.mp3")


def german_corpus(folder):
    (corpus := folder / "aufnahmen").mkdir()
    sentences = page("benchmarks/german.txt").splitlines()[:6]
    with melserve.load("de-fastspeech2", precision="fp32-batched") as tts:
        for number, speech in enumerate(tts.synthesize(sentences)):
            speech.save(corpus / f"{number}.wav")
            (corpus / f"{number}.txt").write_text(sentences[number], "utf-8")


# Each page, with what makes the files that it expects, and a file that it must leave behind.
PAGES = {
    "README.md": ([], "speech.wav"),
    "docs/deploy.md": ([own_voice], "speech.wav"),
    "docs/use-from-python.md": ([], "from-a-mel.wav"),
    "docs/connect-a-voice-agent.md": ([], None),
    "docs/serve-your-checkpoint.md": ([checkpoint], "served.wav"),
    "docs/train-your-voice.md": ([long_recording], "my-voice-2/weights.safetensors"),
    "docs/languages.md": ([german_corpus], "morgen.wav"),
    "docs/http.md": ([texts], "hello.flac"),
    "docs/command-line.md": ([texts], "chapter.vtt"),
}


@pytest.mark.parametrize("name", PAGES)
def test_a_pages_examples_run(name, server, tmp_path, monkeypatch):
    (inputs, result), variables = PAGES[name], {}
    monkeypatch.chdir(tmp_path)
    for make in inputs:
        make(tmp_path)
    with Terminal(tmp_path, server) as terminal:
        for kind, code in code_blocks(name):
            if kind == "sh":
                terminal.run(code)
            elif kind == "python" and not code.startswith(FRAMEWORKS):
                exec(pointed_at(code, terminal.server.url), variables)
    assert (tmp_path / result).stat().st_size if result else variables["audio"]
