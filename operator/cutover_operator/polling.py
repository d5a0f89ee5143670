import time
from collections.abc import Iterator

_FIRST_SECONDS, _SLOWEST_SECONDS = 0.25, 2


def polls(timeout: float) -> Iterator[None]:
    """Ticks at once and then ever more slowly, until the timeout. 0 is no timeout."""
    start = time.monotonic()
    while True:
        yield
        waited = time.monotonic() - start
        if timeout and waited >= timeout:
            return
        time.sleep(min(_FIRST_SECONDS + waited / 60, _SLOWEST_SECONDS))
