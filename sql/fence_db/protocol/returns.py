"""Jobs that are recorded as erased, although their files are on the volume."""

from collections.abc import Iterable

from fence_db.connection import Database
from fence_db.protocol.batches import Job

_ERASED_AT = "select * from deletion_cutover.erased_at(string_to_array(%s, '//'))"
_REOPEN = "select deletion_cutover.reopen(%s, %s::text[]) as count"


def erased_at(db: Database, paths: Iterable[str]) -> list[Job]:
    """No path from a listing has an empty part, and psycopg's lists are far slower."""
    return [Job._make((*row, "")) for row in db.run(_ERASED_AT, ["//".join(paths)])]


def reopen(db: Database, worker: str, jobs: Iterable[str]) -> int:
    return int(db.one(_REOPEN, [worker, list(jobs)]).count)
