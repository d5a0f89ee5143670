"""Lines on stderr, from a thread of their own, so that a slow query or volume silences nothing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN = 10


@contextmanager
def reporting(describe: Callable[[], str]) -> Iterator[None]:
    began, has_ended = time.monotonic(), threading.Event()

    def say() -> None:
        print(
            f"verify: {time.monotonic() - began:.0f} s: {describe()}", file=sys.stderr, flush=True
        )

    def keep_saying() -> None:
        while not has_ended.wait(_SECONDS_BETWEEN):
            say()

    thread = threading.Thread(target=keep_saying, daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
    say()
