"""The files that the database names, a page at a time, so that no snapshot stays open."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from fence_db.connection import Database
from fence_db.observe.holdings import OWNS_ARTIFACT, OWNS_JOB, Holdings
from fence_db.observe.reading import READING

Role = Literal["artifact", "queued", "erased"]

PAGE = 5000
_TIMEOUT = 300

_ROWS = f"""
    {READING}
    select (select count(*) from artifacts) + (select count(*) from artifact_deletion_jobs) as count
"""
_PAGE_END = f"""
    {READING}
    select max(id), count(*) from (select id from {{}} where id > %s order by id limit %s) page
"""
_ARTIFACTS = f"""
    {READING}
    select storage_path, 'artifact' as role, id, bytes, lower(sha256) from artifacts
    where id > %(after)s and id <= %(last)s
"""
_JOBS = f"""
    {READING}
    select storage_path, case when deletion_outcome is null then 'queued' else 'erased' end as role,
        id, artifact_bytes, lower(artifact_sha256)
    from artifact_deletion_jobs
    where id > %(after)s and id <= %(last)s and storage_driver = 'local'
"""

# One statement, so one moment. A hold lands only after its tenant's fences are settled, so a job
# that is both held and unfinished at that moment has lost no file to a worker.
_STANDINGS = f"""
    {READING}
    set local enable_seqscan = off;
    set local enable_bitmapscan = off;
    select
        case role
            when 'artifact' then (select storage_path from artifacts where id = file.id)
            else (
                select storage_path from artifact_deletion_jobs
                where id = file.id and (deletion_outcome is null) = (role = 'queued')
            )
        end is not distinct from path as is_current,
        role <> 'erased' and exists (select from legal_holds where active) and exists (
            select from file_keys(path) key, claims_on(key) claim,
                names_of(claim.installation, claim.repository) name
            where exists (
                select from legal_holds where active and tenant_name(tenant_id) = name offset 0
            ) offset 0
        ) as is_held,
        exists (select from fences_on(file_key(path)) offset 0) as is_fenced,
        exists (
            select from artifacts where file_key(storage_path) = file_key(path) offset 0
        ) as has_artifact,
        exists (
            select from artifact_deletion_jobs
            where file_key(storage_path) = file_key(path) and deletion_outcome is null offset 0
        ) as has_job
    from unnest(%s::text[], %s::text[], %s::text[]) with ordinality file (path, role, id, place)
    order by place
"""


class File(NamedTuple):
    path: str
    role: Role
    # The artifact's, or else the job's.
    id: str
    bytes: int
    sha256: str


class Page(NamedTuple):
    rows_read: int
    files: list[File]


class Standing(NamedTuple):
    # Whether its row still says what the page did.
    is_current: bool
    is_held: bool
    is_fenced: bool
    # Whether a live artifact, or an unfinished job, names its path.
    has_artifact: bool
    has_job: bool


def count_rows(db: Database) -> int:
    return int(db.one(_ROWS, timeout=_TIMEOUT).count)


def pages(db: Database, holdings: Holdings | None) -> Iterator[Page]:
    """Artifacts come first, so one that becomes a job meanwhile is seen at least once."""
    for table, query, owns in (
        ("artifacts", _ARTIFACTS, OWNS_ARTIFACT),
        ("artifact_deletion_jobs", _JOBS, OWNS_JOB),
    ):
        after, owner = "", holdings._asdict() if holdings else {}
        while (end := db.one(_PAGE_END.format(table), [after, PAGE], _TIMEOUT)).count:
            values = owner | {"after": after, "last": end.max}
            rows = db.run(f"{query} and {owns}" if holdings else query, values, _TIMEOUT)
            yield Page(end.count, list(map(File._make, rows)))
            after = end.max


def standings(db: Database, files: Sequence[File]) -> list[Standing]:
    """As they are now, in the files' order."""
    columns = [[f.path for f in files], [f.role for f in files], [f.id for f in files]]
    return list(map(Standing._make, db.run(_STANDINGS, columns, _TIMEOUT)))
