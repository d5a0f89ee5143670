"""One lane's fault of the site stops them all, so that it costs no further batch."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fence_db.errors import DatabaseError
from unlink_worker.errors import WorkerError

Fault = DatabaseError | WorkerError

# Longer than a lease, and so than any batch or poll.
_SILENT_SECONDS = 180


class Breaker:
    """A lane that met a fault keeps trying, which is the probe. The others wait for it to pass."""

    def __init__(self) -> None:
        self._faults: dict[object, Fault] = {}
        self._progress: dict[object, float] = {}

    @property
    def fault(self) -> Fault | None:
        if any(time.monotonic() > at + _SILENT_SECONDS for at in self._progress.copy().values()):
            return WorkerError("VolumeHanging", "a call to the volume has not returned for minutes")
        return next(iter(self._faults.copy().values()), None)

    @contextmanager
    def watching(self) -> Iterator[Callable[[], None]]:
        """A thread that hangs cannot report it. So the block must note its progress instead."""

        def note_progress() -> None:
            self._progress[note_progress] = time.monotonic()

        note_progress()
        try:
            yield note_progress
        finally:
            del self._progress[note_progress]

    def trip(self, lane: object, fault: Fault) -> None:
        self._faults[lane] = fault

    def reset(self, lane: object) -> None:
        self._faults.pop(lane, None)

    def stops(self, lane: object) -> bool:
        return bool(self._faults) and lane not in self._faults
