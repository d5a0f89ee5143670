"""Unresolved fences with their evidence, and a person's settlement of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from fence_db.connection import Database
from fence_db.observe import inventory
from fence_db.observe.reading import READING
from fence_db.protocol import pauses

_UNRESOLVED = f"""
    {READING}
    set local enable_seqscan = off;
    select token, deletion_job_id, worker_id, started_at, quarantine.cause, job.status,
        (select * from audited_outcome(job, token)), job.storage_path,
        started_at < (select layout_changed_at from witness)
    from artifact_unlink_fences fence
    left join quarantines quarantine using (token)
    left join artifact_deletion_jobs job on job.id = deletion_job_id
    where settled_at is null and coalesce(worker_id = %s, true)
    order by started_at, token
"""

_RECONCILE = """
    select count(*) filter (where deletion_cutover.reconcile(token, outcome, seen, %s, %s, %s))
    from unnest(%s::uuid[], %s::text[], %s::text[]) finding (token, outcome, seen)
"""


@dataclass(frozen=True)
class Fence:
    token: UUID
    job_id: str
    worker_id: str
    started_at: datetime
    cause: str | None
    job_status: str | None
    audited_outcome: str | None
    path: str | None
    predates_the_mounts: bool | None


def unresolved(db: Database, worker: str | None) -> list[Fence]:
    inventory.fences(db)  # Refuses wherever the list could be short.
    return [Fence(*row) for row in db.run(_UNRESOLVED, [worker])]


def reconcile(
    db: Database, findings: Sequence[tuple[UUID, str, str]], proof: str, by: str, reason: str
) -> int:
    """Settle each (token, outcome, what was seen of the file), all or none. Says how many."""
    columns = [[finding[i] for finding in findings] for i in range(3)]
    settled = db.one(_RECONCILE, [proof, by, reason, *columns], timeout=120)
    pauses.wake(db, "unresolved_fence")
    return int(settled.count)
