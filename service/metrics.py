"""The Prometheus metrics. No label takes a value that a caller chooses."""

from contextlib import AbstractContextManager
from functools import cache

import torch
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from melserve.service.errors import OUTCOMES
from melserve.service.logs import dropped_lines

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)
ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 256)


class Metrics:
    def __init__(self, device: torch.device) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "melserve", registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(name, meaning, (), "melserve", registry=registry)

        def histogram(
            name: str, meaning: str, *labels: str, buckets: tuple[float, ...] = SECONDS
        ) -> Histogram:
            return Histogram(name, meaning, labels, "melserve", registry=registry, buckets=buckets)

        self._requests = counter("requests", "Synthesis requests", "route", "outcome")
        self._request_time = histogram("request_seconds", "Time to the last byte", "route")
        self._first_audio = histogram("first_audio_seconds", "Time to the first byte", "route")
        self.active_requests = gauge("active_requests", "Requests admitted and not yet answered")
        self.open_sockets = gauge("open_sockets", "WebSockets and Wyoming connections")
        self.queued_requests = gauge("queued_requests", "Requests with work that could run now")
        self.queued_characters = gauge("queued_characters", "Text that those have yet to speak")
        self.held_bytes = gauge("held_bytes", "Memory counted for bodies and replies")
        self.queued_pieces = gauge("queued_pieces", "Pieces waiting or running")
        self.queue_wait = histogram("queue_wait_seconds", "A piece's wait for its first step")
        self.batch_size = histogram("batch_size", "Pieces that are computed together", buckets=ROWS)
        self.audio_seconds = counter("audio_seconds", "Speech made", "voice")
        self.stop_reasons = counter("stop_reasons", "Finished pieces", "voice", "reason")
        self.reloads = counter("reloads", "Of the keys, and of the voices", "outcome")
        self._stage = cache(histogram("stage_seconds", "Time in each stage", "stage").labels)
        gauge("log_lines_dropped", "Lines that the log could not take").set_function(dropped_lines)
        gauge("device_memory_bytes", "GPU memory held; 0 on a CPU").set_function(
            lambda: torch.cuda.memory_reserved(device) if device.type == "cuda" else 0
        )

    def add_route(self, route: str) -> None:
        """A series that starts at zero lets a rate see its first event."""
        for outcome in OUTCOMES.values():
            self._requests.labels(route, outcome)

    def count_request(
        self, route: str, outcome: str, times: tuple[float, float] | None = None
    ) -> None:
        """`times` are the seconds to its first and to its last byte."""
        self._requests.labels(route, outcome).inc()
        if times:
            self._first_audio.labels(route).observe(times[0])
            self._request_time.labels(route).observe(times[1])

    def stage(self, name: str) -> AbstractContextManager[object]:
        return self._stage(name).time()
