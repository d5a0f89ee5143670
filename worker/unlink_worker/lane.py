"""A lane claims and inspects jobs, then takes each batch through begin, unlink and settlement."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from fence_db.errors import DatabaseError, Unavailable
from fence_db.protocol.batches import Attempt, Batches, Job
from unlink_worker import counts
from unlink_worker.batch_size import BatchSize
from unlink_worker.erasure import Eraser
from unlink_worker.errors import WorkerError
from unlink_worker.inspection import Inspection, Inspector
from unlink_worker.log import log
from unlink_worker.readiness import Readiness
from unlink_worker.relay import require_few_hung
from unlink_worker.settlement import Settlement
from unlink_worker.storage import Storage
from unlink_worker.volume_faults import VolumeFaults
from unlink_worker.witness import Witness

# Together they are less than a hold's wait.
_PROMPT_SECONDS, _UNLINK_SECONDS = 0.9, 1.0
_SPLIT_SECONDS = 20.0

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
_FOR_A_PERSON = {
    "file_differs", "file_missing", "file_newer", "file_unreachable", "partial_restore",
    "tenant_unknown",
}  # fmt: skip


class Lane:
    def __init__(
        self,
        batches: Batches,
        storage: Storage,
        readiness: Readiness,
        witness: Witness,
        volume_faults: VolumeFaults,
        count: Callable[[Iterable[str]], None],
        most_threads: int,
    ) -> None:
        self.batches = batches
        self._storage = storage
        self._readiness = readiness
        self._witness = witness
        self._volume_faults = volume_faults
        self._count = count
        self._inspector = Inspector(storage, most_threads)
        self._eraser = Eraser(storage, most_threads)
        self._volume = ""
        self._settlement = Settlement(batches, self._report, self.note_refusal)
        self._size = BatchSize()
        self._stray_leases = False

    @property
    def has_unfinished_work(self) -> bool:
        """Fences that it must still settle, or leases that it must still give back."""
        return self._stray_leases or self._settlement.is_unfinished or self._eraser.is_waiting

    @property
    def is_volume_slow(self) -> bool:
        return self._size.is_volume_slow

    def finish_work(self) -> None:
        if self._stray_leases:
            self.batches.give_back_all()
            self._stray_leases = False
        if late := self._eraser.collect():
            self._settlement.add(self._review(late))
        self._settlement.finish()

    def note_refusal(self, refusal: DatabaseError) -> None:
        if not refusal.is_contention:
            self._readiness.doubt()

    def run_claim(self, volume: str) -> bool:
        """Says whether any job was due."""
        self._volume = volume
        self._volume_faults.require_none()
        require_few_hung()
        try:
            claimed = self.batches.claim(self._volume_faults.trial_size or self._size.to_claim)
        except Unavailable:
            self._stray_leases = True
            raise
        try:
            self._erase_all(claimed)
        except (DatabaseError, WorkerError):
            self._stray_leases = True
            raise
        return bool(claimed)

    def _erase_all(self, claimed: list[Job]) -> None:
        seen = self._inspector.inspect(claimed)
        if postponed := [job for job in claimed if job.id in seen.postponed]:
            self.batches.give_back(postponed)
            self._size.learn_reading(len(claimed) - len(postponed))
        split_until = time.monotonic() + _SPLIT_SECONDS
        for batch in self._size.divide([job for job in claimed if job.id not in seen.postponed]):
            self.finish_work()
            # A tenant gets no more fences while the database refuses to complete its last ones.
            refused = self._settlement.refused_installations
            if waiting := [job for job in batch if job.installation in refused]:
                self.batches.give_back(waiting, "tenant_busy")
            if jobs := [job for job in batch if job.installation not in refused]:
                self._erase(jobs, seen, split_until)
            # Now, so that the other lanes stop too.
            self._volume_faults.require_none()
            require_few_hung()

    def _erase(self, jobs: list[Job], seen: Inspection, split_until: float) -> None:
        began = time.monotonic()
        try:
            witnessed = counts.highest(self._storage, self._volume)
            begun = self.batches.begin(jobs, seen.findings, self._volume, witnessed)
        except DatabaseError as error:
            if not error.from_server:
                # The fences may exist. Without knowing, there is no unlink.
                self._settlement.add([Attempt(job, "in_doubt") for job in jobs])
                raise
            if error.is_site_fault:
                raise
            if len(jobs) > 1 and time.monotonic() < split_until:
                self._erase(jobs[: len(jobs) // 2], seen, split_until)
                self._erase(jobs[len(jobs) // 2 :], seen, split_until)
            else:
                log("begin_refused", "warning", jobs=len(jobs), message=str(error))
                self.batches.give_back(jobs, "begin_refused")
                self._tally("begin_refused" for _ in jobs)
                self.note_refusal(error)
            return

        fenced, turned_down, skipped = begun
        self._tally(turned_down)
        for cause in _FOR_A_PERSON.intersection(turned_down):
            log("jobs_set_aside", "warning", cause=cause, jobs=turned_down.count(cause))
        if "legal_hold" in turned_down or "deletion_paused" in turned_down:
            self._witness.hurry()
        if fenced:
            self._witness.note_erasure()
        fenced_at = time.monotonic()
        attempts = self._eraser.erase(fenced, seen, self._last_unlink_at(began))
        self._settlement.add(self._review(attempts))
        unlinked = time.monotonic()
        self._settlement.finish()
        if fenced:
            self._size.learn(
                len(jobs),
                beginning=fenced_at - began,
                erasing=unlinked - fenced_at,
                settling=time.monotonic() - unlinked,
                each_unlink=self._eraser.seconds_for_each,
            )
        if skipped:
            self.batches.give_back(skipped)

    def _last_unlink_at(self, began: float) -> float:
        """A hold that names no account may have given up waiting for a begin that answered late."""
        asked = time.monotonic()
        with suppress(DatabaseError):
            if asked - began < _PROMPT_SECONDS or not self.batches.any_stray_hold():
                return asked + _UNLINK_SECONDS
        return began

    def _review(self, attempts: list[Attempt]) -> list[Attempt]:
        return self._volume_faults.review(attempts, self._volume)

    def _report(self, attempts: list[Attempt]) -> None:
        self._tally(attempt.result for attempt in attempts)
        for job, result, message in attempts:
            if message:
                log(f"job_{_OUTCOMES[result]}", "warning", job=job.id, message=message)

    def _tally(self, results: Iterable[str]) -> None:
        self._count(_OUTCOMES.get(result, "deferred") for result in results)
