"""Detect the use of an engine in a forked child, where its worker threads do not exist."""

import os

from melserve.models.errors import MelserveError


class ForkGuard:
    def __init__(self) -> None:
        self._process_id = os.getpid()

    @property
    def is_forked(self) -> bool:
        return os.getpid() != self._process_id

    def check_process(self) -> None:
        if self.is_forked:
            raise MelserveError(
                f"this synthesizer was loaded in process {self._process_id}, and its worker "
                "threads do not survive fork(); call melserve.load() in each child process"
            )
