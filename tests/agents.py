"""What the tests of voice agents share. It needs nothing of melserve's environment."""

import json
import re
from base64 import b64decode
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.servers import metric, wait_until

ANSWER = (
    "## Your plan\n\nHere is **the plan** for today, and it costs $5. 🎉\n\n"
    "这是一行完全用中文写的句子，没有任何英文。\n\n---\n\n"
    "- Buy [green tea](https://example.org/tea) from Dr. Vale.\n"
    "- Call home, and then say goodbye."
)
SENTENCE = "The quick brown fox jumps over the lazy dog, and then it runs far away. "
LONG_ANSWER, LONG_SECONDS = SENTENCE * 2000, 8000
RAW = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 22050}


def tokens_of(text):
    """As a language model writes them: with their blanks ahead, and long words in parts."""
    return re.findall(r"\s*(?:\w{1,5}|[^\w\s])|\s+", text)


def whole_seconds(server, text=ANSWER):
    headers = {"Accept": "application/json", "X-API-Key": "sesame"}
    return server.post(headers, text=text).json()["results"][0]["duration"]


@contextmanager
def work_stops(server):
    """Around a long answer and its interruption."""

    def cancelled():
        lines = server.client.get("/metrics").text.splitlines()
        counts = (line for line in lines if line.startswith("melserve_requests_total"))
        return sum(float(line.split()[-1]) for line in counts if 'outcome="cancelled"' in line)

    made, before = metric(server.client, "audio_seconds_total"), cancelled()
    yield
    wait_until(lambda: metric(server.client, "active_requests") == 0, 30)
    assert cancelled() > before
    assert metric(server.client, "queued_pieces") == 0
    assert 0 < metric(server.client, "audio_seconds_total") - made < LONG_SECONDS / 2


def socket_url(url):
    return str(url).replace("http", "ws", 1).rstrip("/") + "/tts/websocket"


class Socket:
    """A bare client of Cartesia's protocol."""

    def __init__(self, connection):
        self.connection = connection

    def send(self, transcript="", more=False, context="a", **fields):
        message = {"context_id": context, "transcript": transcript, "continue": more}
        self.connection.send(json.dumps(message | {"output_format": RAW} | fields))

    def receive(self):
        return json.loads(self.connection.recv(60))

    def until(self, *kinds):
        messages = [self.receive()]
        while messages[-1]["type"] not in (kinds or ("done", "error")):
            messages.append(self.receive())
        return messages

    def say(self, *fragments, **fields):
        for fragment in fragments:
            self.send(fragment, True, **fields)
        self.send(**fields)
        messages = self.until()
        assert messages[-1]["type"] == "done", messages[-1]
        return messages


@contextmanager
def opened(url, query="", **options):
    with connect(socket_url(url) + query, proxy=None, close_timeout=0.1, **options) as connection:
        yield Socket(connection)


def audio_of(messages):
    return b"".join(b64decode(own["data"]) for own in messages if own["type"] == "chunk")


def times_of(messages, field="word_timestamps"):
    return [
        row for own in messages if field in own for row in zip(*own[field].values(), strict=True)
    ]
