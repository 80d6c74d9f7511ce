"""Timing one piece of work from several clients at once."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from benchmarks.texts import texts


class Timing(NamedTuple):
    speed: float  # seconds of speech made in a second
    firsts: list  # seconds to first audio, for each request
    totals: list

    def __str__(self):
        def spread(seconds):
            p99 = sorted(seconds)[int(0.99 * len(seconds))]
            return f"{1000 * statistics.median(seconds):8.1f} /{1000 * p99:8.1f}"

        return f"{self.speed:7.1f}x  first {spread(self.firsts)}  total {spread(self.totals)} ms"


def joined(timings):
    """Several rounds as one, at their median speed."""
    speeds, firsts, totals = zip(*timings, strict=True)
    return Timing(statistics.median(speeds), sum(firsts, ()), sum(totals, ()))


def aside(function, *arguments):
    """On a thread that ends: an idle thread's OpenMP team would slow whoever is timed next."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def measure(make_client, clients, characters, seconds):
    """A client takes a text, and returns the seconds of speech and when the first of it came.

    Each asks again as soon as it has its answer. A first, untimed stretch warms things up.
    """

    def loop(client, seed, until):
        records = []
        for text in texts(characters, seed):
            began = time.perf_counter()
            speech, first = client(text)
            ended = time.perf_counter()
            records.append((speech, (first or ended) - began, ended - began))
            if ended >= until:
                return records
        raise AssertionError

    own = [aside(make_client) for _ in range(clients)]
    with ThreadPoolExecutor(clients) as pool:
        for length in (seconds / 5, seconds):
            began = time.perf_counter()
            jobs = [pool.submit(loop, c, f"{began}{id(c)}", began + length) for c in own]
            records = [record for job in jobs for record in job.result()]
    speech, firsts, totals = zip(*records, strict=True)
    return Timing(sum(speech) / (time.perf_counter() - began), firsts, totals)
