"""A worker's database steps. Each is one transaction in one round trip, whatever the batch."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from fence_db.connection import Database

# in_doubt: begin gave no answer, so there may be a fence. untried: there is one, and time ran out.
# rejected and retry: a check failed before any unlink. uncertain: an unlink or its sync failed.
Result = Literal["deleted", "missing", "in_doubt", "untried", "rejected", "retry", "uncertain"]
ERASED = ("deleted", "missing")

# What worker_protocol() in routines/claims.sql must return for this release to get jobs.
PROTOCOL = 4

# What a worker saw amiss before the fence. routines/absences.sql weighs it.
Finding = Literal[
    "absent", "absent_with_directory", "file_differs", "file_just_written", "file_newer",
    "file_unreachable",
]  # fmt: skip

_CLAIM = f"select * from deletion_cutover.claim_batch(%s, %s, {PROTOCOL})"
_BEGIN = "select * from deletion_cutover.begin_batch(%s, %s, %s, %s, %s, %s)"
_HURRY = "set local lock_timeout = '200ms'; set local statement_timeout = '700ms';"
_FLUSH_LATER = "set local synchronous_commit = off;"
_COMPLETE = "select deletion_cutover.complete_batch(%s, %s, %s);"
_FAIL = "select deletion_cutover.fail_fenced(%s, %s, %s, %s);"
_SETTLE = "select deletion_cutover.settle_batch(%s, %s, %s)"
_GIVE_BACK = "select deletion_cutover.give_back(%s, %s, %s, %s);"

# The turn lets a hold that is landing commit first.
_ANY_STRAY_HOLD = """
    select deletion_cutover.take_turn();
    select exists (select from deletion_cutover.refusals where reason = 'hold_unmatched') as yes
"""

_ANY_DUE_SOON = """
    set local enable_seqscan = off;
    select exists (
        select from public.artifact_deletion_jobs job
        where status = 'available' and available_at < now() + interval '2 seconds'
            and (available_at <= now() or last_error_class = 'tenant_busy')
            and not exists (
                select from public.artifact_unlink_fences
                where deletion_job_id = job.id and settled_at is null
            )
    ) as yes
"""


class Job(NamedTuple):
    id: str
    installation: str
    lease: datetime
    path: str
    bytes: int
    sha256: str
    queued_at: float
    in_trial: bool
    # Spans in which an upload to this path may have lost its row to a restore.
    doubted_times: list[list[float]] | None
    token: str


class Attempt(NamedTuple):
    """What became of a fenced job's file. Only `uncertain` leaves its fence unresolved."""

    job: Job
    result: Result
    message: str = ""


class Begun(NamedTuple):
    fenced: list[Job]
    turned_down: list[str]  # each job's reason
    skipped: list[Job]  # locked by another, or no longer ours


@dataclass(frozen=True)
class Batches:
    db: Database
    worker: str

    def claim(self, size: int) -> list[Job]:
        rows = self.db.run(_CLAIM, [self.worker, size], timeout=15)
        return [Job._make((*row, token)) for row, token in zip(rows, _new_tokens(), strict=False)]

    def begin(
        self, jobs: Sequence[Job], findings: Mapping[str, Finding], volume: str, witnessed: int
    ) -> Begun:
        values = [
            self.worker,
            jobs[0].lease,
            _tokens(jobs),
            volume,
            witnessed,
            json.dumps(findings),
        ]
        rows = self.db.run(_BEGIN, values)
        paths = {job_id: path for job_id, path, _ in rows}
        return Begun(
            fenced=[job._replace(path=path) for job in jobs if (path := paths.get(job.id))],
            turned_down=[reason for _, _, reason in rows if reason],
            skipped=[job for job in jobs if job.id not in paths],
        )

    def record(self, attempts: Sequence[Attempt], *, hurried: bool) -> None:
        """`hurried` gives up before one tenant's lock can outlast another's waiting hold."""
        erased = [attempt for attempt in attempts if attempt.result in ERASED]
        # If a crash loses this, settling is refused, and the halves are sent again.
        query = _FLUSH_LATER if 1 < len(erased) == len(attempts) else ""
        query += (_HURRY if hurried else "") + _COMPLETE
        values: list[object] = [self.worker, _tokens(a.job for a in erased), _outcomes(erased)]
        if in_doubt := [attempt.job for attempt in attempts if attempt.result == "in_doubt"]:
            query += _GIVE_BACK
            values += self._giving_back(in_doubt, "unlink_not_attempted")
        for job, result, message in attempts:
            if result not in ERASED:
                query += _FAIL
                values += [self.worker, job.token, result, message]
        self.db.run(query, values)

    def settle(self, attempts: Sequence[Attempt]) -> None:
        known = [attempt for attempt in attempts if attempt.result != "uncertain"]
        self.db.run(_SETTLE, [self.worker, _array([a.job.token for a in known]), _outcomes(known)])

    def give_back(self, jobs: Sequence[Job], reason: str = "unlink_not_attempted") -> None:
        """Return those of one claim's leases that have no fence."""
        self.db.run(_GIVE_BACK, self._giving_back(jobs, reason))

    def give_back_all(self) -> None:
        self.db.run(_GIVE_BACK, [self.worker, None, "unlink_not_attempted", None])

    def any_stray_hold(self) -> bool:
        """Only such a hold can land over a fence, once it has waited as long as any other."""
        return bool(self.db.one(_ANY_STRAY_HOLD).yes)

    def any_due_soon(self) -> bool:
        """Whether a job is due, or only waits out another's lock."""
        return bool(self.db.one(_ANY_DUE_SOON).yes)

    def _giving_back(self, jobs: Sequence[Job], reason: str) -> list[object]:
        return [self.worker, jobs[0].lease, reason, _array([job.id for job in jobs])]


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
