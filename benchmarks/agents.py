"""From the fragment that completes a sentence to its first audio, by protocol: on a quiet server,
and beside 100 sockets that stall, send rubbish or idle."""

import argparse
import asyncio
import json
import multiprocessing
import socket
import statistics
import time
from contextlib import ExitStack, suppress
from itertools import cycle

from websockets.asyncio.client import connect as connect_async
from websockets.exceptions import WebSocketException
from wyoming.event import read_event, write_event
from wyoming.tts import SynthesizeChunk, SynthesizeStart, SynthesizeStop

from benchmarks.clients import connect, memory_mb, send
from benchmarks.texts import texts
from tests.agents import RAW, SENTENCE, opened, socket_url, tokens_of
from tests.servers import ServerProcess, metric, wait_until

RATE = 24000  # what Pipecat and LiveKit ask for
SETTLING_SECONDS = 0.004  # ahead of the timed fragment, as between a language model's tokens
RUBBISH = ["{", "[]", b"\xff" * 1000, json.dumps({"context_id": "a", "transcript": 5}), "[" * 5000]


def timed(action, first_audio):
    time.sleep(SETTLING_SECONDS)
    began = time.perf_counter()
    action()
    first_audio()
    return time.perf_counter() - began


def over_http(server, _):
    connection, replies = connect(server), []

    def first_audio():
        replies.append(connection.getresponse())
        replies[0].read(2)

    def speak(text):
        fields = {"text": text, "stream": True, "format": "pcm", "sample_rate": RATE}
        seconds = timed(lambda: send(connection, **fields), first_audio)
        replies.pop().read()
        return seconds

    return speak


def over_cartesia(server, stack, by_token=False):
    own = stack.enter_context(opened(server.url))
    fields = {"output_format": RAW | {"sample_rate": RATE}, "add_timestamps": True}
    fields |= {} if by_token else {"max_buffer_delay_ms": 0}

    def speak(text):
        *early, last = [*tokens_of(text), " And"] if by_token else [text]
        for token in early:
            own.send(token, True, **fields)
        seconds = timed(lambda: own.send(last, True, **fields), lambda: own.until("chunk"))
        own.send()
        own.until()
        return seconds

    return speak


def over_wyoming(server, stack):
    address = ("127.0.0.1", server.wyoming.rpartition(":")[2])
    link = stack.enter_context(socket.create_connection(address))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    file = stack.enter_context(link.makefile("rwb"))

    def until(kind):
        while read_event(file).type != kind:
            pass

    def speak(text):
        for event in (SynthesizeStart(), *map(SynthesizeChunk, tokens_of(text))):
            write_event(event.event(), file)
        last = SynthesizeChunk(" And").event()
        seconds = timed(lambda: write_event(last, file), lambda: until("audio-chunk"))
        write_event(SynthesizeStop().event(), file)
        until("synthesize-stopped")
        return seconds

    return speak


PROTOCOLS = {
    "HTTP stream": over_http,
    "Cartesia, a sentence a message": over_cartesia,
    "Cartesia, tokens": lambda server, stack: over_cartesia(server, stack, by_token=True),
    "Wyoming, tokens": over_wyoming,
}


def disturb(url):
    async def stall():
        async with connect_async(url, proxy=None, max_queue=1, ping_interval=None) as own:
            message = {"context_id": "a", "transcript": SENTENCE * 100, "output_format": RAW}
            await own.send(json.dumps(message))
            await asyncio.Future()

    async def send_rubbish():
        while True:
            with suppress(WebSocketException):
                async with connect_async(url, proxy=None) as own:
                    for rubbish in cycle(RUBBISH):
                        await own.send(rubbish)
                        await own.recv()
                        await asyncio.sleep(0.1)

    async def idle():
        async with connect_async(url, proxy=None):
            await asyncio.Future()

    async def all_together():
        await asyncio.gather(*(own() for own in [stall, send_rubbish] * 35 + [idle] * 30))

    asyncio.run(all_together())


def report(title, server, seconds):
    """The protocols take turns, sentence by sentence, so that each meets the same machine."""
    with ExitStack() as stack:
        protocols = {name: make(server, stack) for name, make in PROTOCOLS.items()}
        times, until = {name: [] for name in protocols}, time.monotonic() + seconds
        for text in texts(60, seed=title):
            if text.endswith(" a."):  # it may be an initial, so one more word does not complete it
                continue
            for name, speak in protocols.items():
                times[name].append(1000 * speak(text))
            if time.monotonic() > until:
                break
    print(f"{title}: median and p95 in ms; {memory_mb(server):.0f} MB")
    for name, own in times.items():
        p95 = statistics.quantiles(own, n=20)[-1]
        print(f"  {name:32}{statistics.median(own):6.1f} {p95:6.1f}  ({len(own)} sentences)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", default="lj-fastspeech2")
    parser.add_argument("--seconds", type=float, default=12)
    options = parser.parse_args()
    with ServerProcess("--voice", options.voice, "--wyoming-port", 0) as server:
        report("Alone", server, options.seconds)
        context = multiprocessing.get_context("spawn")
        others = context.Process(target=disturb, args=[socket_url(server.url)], daemon=True)
        others.start()
        wait_until(lambda: metric(server.client, "open_sockets") >= 100)
        wait_until(lambda: not metric(server.client, "queued_requests"))
        report("Beside 100 sockets", server, options.seconds)
        others.kill()


if __name__ == "__main__":
    main()
