"""One batch at a time: claim, begin, unlink, record, settle. A worker runs several lanes."""

import time
from collections.abc import Callable, Iterable

from fence_db.errors import DatabaseError, Unavailable
from fence_db.protocol.batches import Attempt, Batches, Job
from unlink_worker import marker
from unlink_worker.errors import WorkerError
from unlink_worker.log import log
from unlink_worker.settlement import Settlement
from unlink_worker.storage import Storage

# A batch's length is what a hold waits for, and its size is what a crash leaves unresolved.
_SMALLEST, _LARGEST = 16, 500
_TARGET_SECONDS = 0.04
_UNLINK_SECONDS = 1.0
_SPLIT_SECONDS = 20.0

# Refusals that no smaller batch would escape.
_FOR_ALL = {"PermissionDenied", "RowSecurity", "SchemaMissing", "WrongIsolation", "WrongVolume"}

_OUTCOMES = {
    "in_doubt": "deferred",
    "untried": "deferred",
    "rejected": "failed",
    "retry": "failed",
    "unsupported_storage_driver": "failed",
    "uncertain": "quarantined",
    "deleted": "deleted",
    "missing": "missing",
    "legal_hold": "held",
}
OUTCOMES = sorted(set(_OUTCOMES.values()))


class Lane:
    def __init__(
        self, batches: Batches, storage: Storage, count: Callable[[Iterable[str]], None]
    ) -> None:
        self.batches = batches
        self._storage = storage
        self._count = count
        self._settlement = Settlement(batches, self._report)
        self._size = _SMALLEST
        self._quickest_settlement = _UNLINK_SECONDS
        self._stray_leases = False

    @property
    def has_debts(self) -> bool:
        return self._stray_leases or self._settlement.is_owed

    def pay_debts(self) -> None:
        self._settlement.pay()
        if self._stray_leases:
            self.batches.give_back_all()
            self._stray_leases = False

    def run_batch(self, volume: str) -> bool:
        """Says whether any job was due."""
        try:
            jobs = self.batches.claim(self._size)
        except Unavailable:
            self._stray_leases = True
            raise
        try:
            if jobs:
                self._erase(jobs, volume, time.monotonic() + _SPLIT_SECONDS)
        except DatabaseError:
            self._stray_leases = True
            raise
        return bool(jobs)

    def _erase(self, jobs: list[Job], volume: str, split_until: float) -> None:
        began = time.monotonic()
        try:
            fenced, turned_down, skipped = self.batches.begin(jobs, volume)
        except DatabaseError as error:
            if not error.from_server:
                # The fences may exist. Without knowing, there is no unlink.
                self._settlement.add([Attempt(job, "in_doubt") for job in jobs])
                raise
            if error.reason in _FOR_ALL:
                raise
            if len(jobs) > 1 and time.monotonic() < split_until:
                self._erase(jobs[: len(jobs) // 2], volume, split_until)
                self._erase(jobs[len(jobs) // 2 :], volume, split_until)
            else:
                log("begin_refused", "warning", jobs=len(jobs), message=str(error))
                self.batches.give_back(jobs, "begin_refused")
                self._tally("begin_refused" for _ in jobs)
            return

        self._tally(turned_down)
        attempts = self._storage.erase(fenced, time.monotonic() + _UNLINK_SECONDS)
        self._settlement.add(self._doubting_a_lost_volume(attempts, volume))
        unlinked = time.monotonic()
        self._settlement.pay()
        if fenced:
            self._quickest_settlement = min(self._quickest_settlement, time.monotonic() - unlinked)
        self._resize(len(jobs), time.monotonic() - began)
        if skipped:
            self.batches.give_back(skipped)

    def _doubting_a_lost_volume(self, attempts: list[Attempt], volume: str) -> list[Attempt]:
        try:
            if all(a.result != "missing" for a in attempts) or marker.read(self._storage) == volume:
                return attempts
        except WorkerError:
            pass
        message = "The volume's marker went missing."
        return [
            Attempt(a.job, "uncertain", message) if a.result == "missing" else a for a in attempts
        ]

    def _resize(self, size: int, seconds: float) -> None:
        # A distant database or a slow disk costs the same however small the batch.
        target = _TARGET_SECONDS + 1.5 * self._quickest_settlement
        if size == self._size or seconds > target:
            fitting = size * min(target / seconds, 3)
            self._size = min(max(round((self._size + fitting) / 2), _SMALLEST), _LARGEST)

    def _report(self, attempts: list[Attempt]) -> None:
        self._tally(attempt.result for attempt in attempts)
        for job, result, message in attempts:
            if message:
                log(f"job_{_OUTCOMES[result]}", "warning", job=job.id, message=message)

    def _tally(self, results: Iterable[str]) -> None:
        self._count(_OUTCOMES.get(result, "deferred") for result in results)
