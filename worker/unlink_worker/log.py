"""JSON lines. Callers pass ids, counts and our own messages: never a path or a tenant.

A thread of their own writes them, so that a reader which stalls or goes away holds up no fence.
"""

import atexit
import json
import os
import queue
import threading
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

# None ends the writer. Past this many, lines are dropped.
_lines: queue.Queue[bytes | None] = queue.Queue(10_000)


def log(event: str, level: str = "info", /, **fields: object) -> None:
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = {"timestamp": timestamp, "level": level, "component": "unlink-worker", "event": event}
    _writer()
    with suppress(queue.Full):
        _lines.put_nowait(f"{json.dumps(line | fields)}\n".encode())


def close_log() -> None:
    """Give the last lines a moment to be written."""
    with suppress(queue.Full):
        _lines.put(None, timeout=1)
        _writer().join(1)


@cache
def _writer() -> threading.Thread:
    writer = threading.Thread(target=_write, daemon=True)
    writer.start()
    atexit.register(close_log)
    return writer


def _write() -> None:
    while line := _lines.get():
        with suppress(OSError):
            os.write(1, line)
