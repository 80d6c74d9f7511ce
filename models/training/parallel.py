"""Work on many clips at once. Threads will do: the heavy parts release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import torch
from tqdm import tqdm

MOST_THREADS = 8
QUEUED = 512


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], bar: "tqdm[Any] | None" = None
) -> list[Result]:
    """Each item that is done moves the `bar`."""
    own = torch.get_num_threads()
    pool = ThreadPoolExecutor(
        min(os.cpu_count() or 1, MOST_THREADS), initializer=torch.set_num_threads, initargs=(1,)
    )
    try:
        parts = (pool.map(work, items[at : at + QUEUED]) for at in range(0, len(items), QUEUED))
        results = []
        for result in chain.from_iterable(parts):
            results.append(result)
            if bar is not None:
                bar.update()
        return results
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(own)
