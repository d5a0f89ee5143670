"""Telling a fault of the volume from a fault of one file, by what became of a batch."""

import os
import time
from contextlib import suppress
from typing import Literal

from fence_db.protocol.batches import Attempt
from unlink_worker import counts, marker
from unlink_worker.erasure import READ_ONLY
from unlink_worker.errors import WorkerError
from unlink_worker.storage import MARKER, Storage

_TROUBLED = ("retry", "uncertain")
_REPLACED = "A mount changed, so the volume in use may still have the file."

# The longest wait between two trials. One that ends uncertain leaves a fence for a person.
_PATIENCE_SECONDS = {"retry": 60, "uncertain": 600}


class VolumeFaults:
    """When several files fail and none goes, it is the volume's fault."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._fault: Attempt | None = None
        self._wait = self._try_at = 0.0
        # Whether an unlink has raised since a file last went.
        self._uncertain = False

    @property
    def trial_size(self) -> int | None:
        """A limit on the next batch, while its unlinks are likely to be left uncertain."""
        return 1 if self._fault and self._fault.result == "uncertain" else None

    def require_none(self) -> None:
        """After a fault, real files are tried only once a file of our own can be erased."""
        if fault := self._fault:
            if time.monotonic() < self._try_at:
                raise WorkerError("VolumeFailing", f"no file of a batch went. {fault.message}")
            counts.probe(self._storage)

    def review(self, attempts: list[Attempt], volume: str) -> list[Attempt]:
        """If the volume has failed, an absence proves nothing, and no job is to blame."""
        if not attempts:
            return []
        troubled = [attempt for attempt in attempts if attempt.result in _TROUBLED]
        all_went = all(attempt.result == "deleted" for attempt in attempts)
        root = "fine" if all_went and self._is_in_use(volume) else self._look_at_root(volume)
        untried = set() if root == "fine" else {"missing", "retry"}
        if root == "replaced":
            attempts = [
                Attempt(a.job, "uncertain", _REPLACED) if a.result == "deleted" else a
                for a in attempts
            ]

        is_read_only = any(attempt.message == READ_ONLY for attempt in troubled)
        if any(attempt.result == "deleted" for attempt in attempts):
            self._fault, self._wait, self._uncertain = None, 0, False
        elif len(troubled) > (0 if self._fault or self._uncertain or is_read_only else 1):
            self._note(max(troubled, key=lambda attempt: attempt.result == "uncertain"))
        else:
            self._uncertain |= any(attempt.result == "uncertain" for attempt in troubled)
        if self._fault or is_read_only:
            untried.add("retry")
        return [Attempt(a.job, "untried") if a.result in untried else a for a in attempts]

    def _note(self, fault: Attempt) -> None:
        self._wait = min(2 * self._wait or 1, _PATIENCE_SECONDS[fault.result])
        self._fault, self._try_at = fault, time.monotonic() + self._wait

    def _is_in_use(self, volume: str) -> bool:
        """Holds wait for this, so it makes the fewest calls that can tell."""
        with suppress(WorkerError):
            counts.highest(self._storage, volume)
            return not self._storage.was_replaced()
        return False

    def _look_at_root(self, volume: str) -> Literal["fine", "failing", "replaced"]:
        storage = self._storage
        if storage.was_replaced():
            return "replaced" if os.path.exists(os.path.join(storage.path, MARKER)) else "failing"
        try:
            if marker.read(storage) != volume:
                return "failing"
            counts.highest(storage, volume)
        except WorkerError as error:
            return "replaced" if error.reason in ("MountMissing", "StaleVolume") else "failing"
        return "failing" if storage.obstacle("") else "fine"
