"""Jobs that wait or were given up, and a person's decisions about them."""

from collections.abc import Iterator, Sequence
from typing import Literal

from fence_db.connection import Database, Rows

Decision = Literal["retried", "dismissed", "confirmed_missing"]

_CAUSES = """
    select last_error_class as cause, status, count(*) as jobs, min(created_at) as oldest_queued_at
    from public.artifact_deletion_jobs
    where last_error_class is not null and status in ('available', 'dead_letter')
    group by status, last_error_class order by status, last_error_class
"""

_PAGE = """
    select id, status, artifact_id, created_at as queued_at, last_error_message as message,
        storage_path as path
    from public.artifact_deletion_jobs
    where status = %(status)s and last_error_class = %(cause)s
        and (created_at, id) > (%(queued_at)s, %(id)s)
        and (%(only)s::text[] is null or id = any(%(only)s::text[]))
    order by created_at, id limit 1000
"""

_DECIDE = "select deletion_cutover.decide(%s, %s::text[], %s, %s, %s) as count"


def causes(db: Database) -> Rows:
    return db.run(_CAUSES, timeout=60)


def pages(
    db: Database, cause: str, only: list[str] | None, *, given_up_too: bool
) -> Iterator[Rows]:
    for status in ["available", "dead_letter"] if given_up_too else ["available"]:
        query = {"status": status, "cause": cause, "only": only, "queued_at": "-infinity", "id": ""}
        while page := db.run(_PAGE, query):
            yield page
            query |= {"queued_at": page[-1].queued_at, "id": page[-1].id}


def decide(
    db: Database, decision: Decision, jobs: Sequence[str], cause: str, by: str, reason: str
) -> int:
    """Passes over a job that is fenced, or no longer waits for `cause`. Counts the others."""
    return int(db.one(_DECIDE, [decision, list(jobs), cause, by, reason], timeout=60).count)
