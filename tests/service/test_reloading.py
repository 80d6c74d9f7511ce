"""A folder of voices, and SIGHUP, on a real server process."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from melserve.models.loading import BUNDLE, load_voice
from melserve.models.voice import write_voice
from tests.servers import ServerProcess

LONG = "Here is more to read. " * 60


@pytest.fixture
def served(tmp_path):
    write_voice(tmp_path / "voices/anna", load_voice("lj-fastspeech2"))
    shutil.copytree(BUNDLE / "vocoder", tmp_path / "voices/a-vocoder")
    (tmp_path / "voices/notes.txt").write_text("not a voice")
    (tmp_path / "keys").write_text("first-key\n")
    (tmp_path / "words").write_text("tomato K AE1 T\n")
    options = ["--api-key-file", tmp_path / "keys", "--lexicon", tmp_path / "words"]
    with ServerProcess("--voice", tmp_path / "voices", *options) as server:
        server.client.headers["Authorization"] = "Bearer first-key"
        yield server


def voices(server):
    return {own["name"]: own["network"] for own in server.client.get("/voices").json()["voices"]}


def says_tomato_as(server, word):
    return server.post(text="Tomato.").content == server.post(text=f"{word}.").content


def test_a_reload_brings_new_voices_words_and_keys_and_loses_no_request(served, tmp_path):
    assert voices(served) == {"anna": "fastspeech2"} and says_tomato_as(served, "Cat")
    body = {"text": LONG, "stream": True}
    before, stop = served.post(**body).content, threading.Event()

    def keep_asking():
        statuses = set()
        while not stop.is_set():
            statuses.add(served.post(text="Still here.", voice="anna").status_code)
        return statuses

    (tmp_path / "voices/anna").rename(tmp_path / "voices/bea")
    write_voice(tmp_path / "voices/anna", load_voice("lj-tacotron2"))
    (tmp_path / "words").write_text("tomato D AO1 G\n")
    (tmp_path / "keys").write_text("first-key\nsecond-key")
    with (
        ThreadPoolExecutor() as pool,
        served.client.stream("POST", "/synthesize", json=body) as old,
    ):
        asking = pool.submit(keep_asking)
        try:
            assert served.reload() == 0
        finally:
            stop.set()
        assert asking.result() == {200} and old.read() == before
    assert voices(served) == {"anna": "tacotron2", "bea": "fastspeech2"}
    assert says_tomato_as(served, "Dog")
    (tmp_path / "keys").write_text("second-key\n")
    assert served.reload() == 0 and served.post(text="Hi.").status_code == 401
    assert served.post({"Authorization": "Bearer second-key"}, text="Hi.").status_code == 200


def test_a_broken_or_half_written_file_leaves_the_old_ones_serving(served, tmp_path):
    weights = tmp_path / "voices/anna/weights.safetensors"
    damages = [
        (weights, weights.read_bytes()[:100_000]),
        (weights, None),
        (tmp_path / "voices/anna/config.json", b'{"format_'),
        (tmp_path / "words", b"tomato K AE1"),
        (tmp_path / "words", b"tomato\n"),
        (tmp_path / "keys", b"fir"),
        (tmp_path / "keys", None),
    ]
    for path, damaged in damages:
        whole = path.read_bytes()
        path.unlink() if damaged is None else path.write_bytes(damaged)
        assert served.reload() == 1, (path, damaged and damaged[:20])
        assert says_tomato_as(served, "Cat") and served.post(text="Hi.").status_code == 200
        assert served.post({"Authorization": "Bearer fir"}, text="Hi.").status_code == 401
        path.write_bytes(whole)
    assert any("lacks its weights.safetensors" in line for line in served.log)
    weights.unlink()
    (tmp_path / "keys").write_text("second-key\n")
    assert served.reload() == 1 and served.post(text="Hi.").status_code == 401
