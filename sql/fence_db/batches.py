"""A worker's database steps. Each is one transaction in one round trip, whatever the batch."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from fence_db.connection import Database

# in_doubt: begin gave no answer, so there may be a fence. untried: there is one, and time ran out.
# rejected and retry: a check failed before any unlink. uncertain: an unlink or its sync failed.
Result = Literal["deleted", "missing", "in_doubt", "untried", "rejected", "retry", "uncertain"]
ERASED = ("deleted", "missing")


class Job(NamedTuple):
    id: str
    installation: str
    lease: datetime
    token: str


class Attempt(NamedTuple):
    """What became of a fenced job's file. Only `uncertain` leaves its fence unresolved."""

    job: Job
    result: Result
    message: str = ""


@dataclass(frozen=True)
class Batches:
    db: Database
    worker: str

    def claim(self, size: int) -> list[Job]:
        rows = self.db.run(
            "select * from deletion_cutover.claim_batch(%s, %s)", [self.worker, size]
        )
        return [
            Job(row.job_id, row.installation, row.lease, token)
            for row, token in zip(rows, _new_tokens(), strict=False)
        ]

    def begin(self, jobs: Sequence[Job], volume: str) -> tuple[list[tuple[Job, str]], list[str]]:
        """The fenced jobs with their paths, and the reason for each that was turned down."""
        by_id = {job.id: job for job in jobs}
        rows = self.db.run(
            "select * from deletion_cutover.begin_batch(%s, %s, %s, %s)",
            [self.worker, jobs[0].lease, _tokens(jobs), volume],
        )
        fenced = [(by_id[row.job_id], row.path) for row in rows if not row.reason]
        return fenced, [row.reason for row in rows if row.reason]

    def record(self, attempts: Sequence[Attempt]) -> None:
        erased = [attempt for attempt in attempts if attempt.result in ERASED]
        failed = [attempt for attempt in attempts if attempt.result not in ERASED]
        query = "select deletion_cutover.complete_batch(%s, %s, %s)"
        values = [self.worker, _tokens(attempt.job for attempt in erased), _outcomes(erased)]
        if in_doubt := [attempt.job.id for attempt in failed if attempt.result == "in_doubt"]:
            query += "; select deletion_cutover.give_back(%s, %s, 'unlink_not_attempted')"
            values += [self.worker, _array(in_doubt)]
        for attempt in failed:
            query += "; select deletion_cutover.fail_fenced(%s, %s, %s, %s)"
            values += [self.worker, attempt.job.token, attempt.result, attempt.message]
        self.db.run(query, values)

    def settle(self, attempts: Sequence[Attempt]) -> None:
        known = [attempt for attempt in attempts if attempt.result != "uncertain"]
        self.db.run(
            "select deletion_cutover.settle_batch(%s, %s, %s)",
            [self.worker, _array([a.job.token for a in known]), _outcomes(known)],
        )

    def give_back(self, jobs: Sequence[Job] | None, *, refused: bool = False) -> None:
        """Return those leases that have no fence; None means all of this worker's."""
        self.db.run(
            "select deletion_cutover.give_back(%s, %s, %s)",
            [
                self.worker,
                None if jobs is None else _array([job.id for job in jobs]),
                "begin_refused" if refused else "unlink_not_attempted",
            ],
        )

    def any_due_soon(self) -> bool:
        """Whether a job is due, or only waits out another's lock."""
        query = """
            select from public.artifact_deletion_jobs job
            where status = 'available' and available_at < now() + interval '2 seconds'
                and (available_at <= now() or last_error_class = 'tenant_busy')
                and attempt_count < max_attempts
                and not exists (
                    select from public.artifact_unlink_fences
                    where deletion_job_id = job.id and settled_at is null
                )
            order by available_at limit 1
        """
        return bool(self.db.one(f"select exists ({query}) as yes").yes)


def _new_tokens() -> Iterator[str]:
    """UUIDs of version 7. Being ordered by time, a batch's rows share a few index pages."""
    moment = f"{time.time_ns() // 1_000_000:012x}"
    while True:
        rest = os.urandom(9).hex()
        yield f"{moment[:8]}-{moment[8:]}-7{rest[:3]}-8{rest[3:6]}-{rest[6:]}"


def _tokens(jobs: Iterable[Job]) -> str:
    return json.dumps({job.id: job.token for job in jobs})


def _outcomes(attempts: Iterable[Attempt]) -> str:
    return json.dumps({a.job.id: a.result if a.result in ERASED else "failed" for a in attempts})


def _array(words: Sequence[str]) -> str:
    """Only for UUIDs, which need no quoting. psycopg's lists are far slower."""
    return "{" + ",".join(words) + "}"
