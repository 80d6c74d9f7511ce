"""The server's log: a JSON object a line, never with a caller's text."""

import json
import logging
import os
import queue
import threading
import time
from datetime import UTC, datetime

WAITING_LINES, FLUSH_SECONDS = 2000, 0.5

_process_fields: dict[str, object] = {}


def add_log_fields(**fields: object) -> None:
    """Add `fields` to every later log line of this process."""
    _process_fields.update(fields)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat("T", "milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **_process_fields,
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class DroppingHandler(logging.Handler):
    """Writes to standard error from a thread, so that a pipe that nobody reads stops nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._start_writer()
        os.register_at_fork(after_in_child=self._start_writer)

    def _start_writer(self) -> None:
        """Start with an empty queue. A forked child has the parent's lines, but not its thread."""
        self.dropped = 0
        self._lines: queue.Queue[str] = queue.Queue(WAITING_LINES)
        threading.Thread(target=self._write, name="melserve-log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._lines.put_nowait(self.format(record))
        except queue.Full:
            self.dropped += 1

    def _write(self) -> None:
        while True:
            line = self._lines.get().encode() + b"\n"
            try:
                while line:  # not through sys.stderr, whose lock the interpreter needs to exit
                    line = line[os.write(2, line) :]
            except OSError:
                self.dropped += 1
            self._lines.task_done()

    def flush(self) -> None:
        until = time.monotonic() + FLUSH_SECONDS
        while self._lines.unfinished_tasks and time.monotonic() < until:
            time.sleep(0.01)


def dropped_lines() -> int:
    return sum(own.dropped for own in logging.root.handlers if isinstance(own, DroppingHandler))


def configure_logging(for_server: bool, level: str) -> None:
    """Log from `level` up. Libraries log only warnings, since their other lines may hold text."""
    level_number = logging.getLevelNamesMapping()[level.upper()]
    if not logging.root.handlers:
        handler = DroppingHandler() if for_server else logging.StreamHandler()
        handler.setFormatter(JsonFormatter() if for_server else logging.Formatter("%(message)s"))
        logging.basicConfig(handlers=[handler], level=max(level_number, logging.WARNING))
    logging.getLogger("melserve").setLevel(level_number)
