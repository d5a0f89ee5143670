"""Telling a fault of the volume from a fault of one file, by what became of a batch."""

import time

from fence_db.protocol.batches import Attempt, Result
from unlink_worker import marker, witness
from unlink_worker.erasure import READ_ONLY
from unlink_worker.errors import WorkerError
from unlink_worker.storage import Storage

_TROUBLED = ("retry", "uncertain")

# The longest wait between two trials. One that ends uncertain leaves a fence for a person.
_PATIENCE_SECONDS = {"retry": 60, "uncertain": 600}


class VolumeFaults:
    """A batch in which several files fail and none goes is the volume's fault."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._fault: Attempt | None = None
        self._wait = self._try_at = 0.0

    @property
    def trial_size(self) -> int | None:
        """A limit on the next batch, while its unlinks are likely to be left uncertain."""
        return 1 if self._fault and self._fault.result == "uncertain" else None

    def require_none(self) -> None:
        """After a fault, real files are tried only once a file of our own can be erased."""
        if fault := self._fault:
            if time.monotonic() < self._try_at:
                raise WorkerError("VolumeFailing", f"no file of a batch went. {fault.message}")
            witness.probe(self._storage)

    def review(self, attempts: list[Attempt], volume: str) -> list[Attempt]:
        """If the volume has failed, an absence proves nothing, and no job is to blame."""
        results = {attempt.result for attempt in attempts}
        troubled = [attempt for attempt in attempts if attempt.result in _TROUBLED]
        is_read_only = any(attempt.message == READ_ONLY for attempt in troubled)
        corrections: dict[Result, tuple[Result, str]] = {}
        if (troubled or "missing" in results) and not self._is_mounted(volume):
            corrections["missing"] = "uncertain", "The volume's marker went missing."
        if "deleted" in results:
            self._fault, self._wait = None, 0
        elif len(troubled) > (0 if self._fault or is_read_only else 1):
            self._note(max(troubled, key=lambda attempt: attempt.result == "uncertain"))
        if troubled and (corrections or self._fault or is_read_only or self._storage.obstacle("")):
            corrections["retry"] = "untried", ""
        return [
            Attempt(a.job, *corrections[a.result]) if a.result in corrections else a
            for a in attempts
        ]

    def _note(self, fault: Attempt) -> None:
        self._wait = min(2 * self._wait or 1, _PATIENCE_SECONDS[fault.result])
        self._fault, self._try_at = fault, time.monotonic() + self._wait

    def _is_mounted(self, volume: str) -> bool:
        try:
            return marker.read(self._storage) == volume
        except WorkerError:
            return False
