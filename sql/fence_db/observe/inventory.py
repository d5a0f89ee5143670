"""Bounded, read-only counts of fences and of the queue. An unsure answer is an error, never 0."""

from dataclasses import dataclass, replace
from datetime import datetime

from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.facts import Activity
from fence_db.observe.reading import READING

# Above this, jobs are estimated from so many pages of their table.
COUNT_LIMIT = 50_000
SAMPLE_PAGES = 1000

# Each last_error_class with which a job can wait.
CAUSES = (
    "legal_hold", "deletion_paused", "storage_path_still_referenced", "export_copy_in_progress",
    "unresolved_fence", "tenant_busy", "tenant_unknown", "begin_refused", "file_differs",
    "file_missing", "file_just_written", "file_newer", "file_unreachable", "partial_restore",
    "ArtifactObjectDeletionError",
)  # fmt: skip

# Not READING: this reports row security itself, even to a login that could bypass it.
_FENCES = """
    set transaction read only;
    set local enable_seqscan = off;
    set local jit = off;
    select count(*), min(started_at) as oldest,
        coalesce(extract(epoch from clock_timestamp() - min(started_at)), 0)::float8 as age,
        (
            select relrowsecurity from pg_class
            where oid = 'public.artifact_unlink_fences'::regclass
        ) as filtered,
        pg_is_in_recovery() or current_setting('transaction_isolation') <> 'read committed' as stale
    from public.artifact_unlink_fences where settled_at is null
"""

_DUE = "status = 'available' and available_at <= now()"
_LATER = "status = 'available' and available_at > now()"
_LOCKED_OUT = f"{_LATER} and last_error_class = 'tenant_busy'"
_DEAD = "status = 'dead_letter' and last_error_class is distinct from 'dismissed'"
_WAITING = "status = 'available' and last_error_class = cause"

_QUEUE = f"""
    {READING}
    set local enable_seqscan = off;
    set local enable_bitmapscan = off;
    with job as not materialized (select * from public.artifact_deletion_jobs)
    select
        (select count(*) from (
            select from job where {_DUE} union all select from job where {_LOCKED_OUT}
            limit {COUNT_LIMIT}
        ) due) as backlog,
        coalesce(date_part('epoch', now() - least(
            (select min(available_at) from job where {_DUE}),
            (select min(created_at) from job
                where status = 'available' and last_error_class = 'tenant_busy')
        )), 0) as backlog_age,
        (select count(*) from (select from job where {_LATER} limit {COUNT_LIMIT}) its) as deferred,
        (select count(*) from (select from job where {_DEAD} limit {COUNT_LIMIT}) its) as dead,
        deletion_cutover.pause_reason() as paused,
        (select count(*) from deletion_cutover.tenant_pauses) as tenants_paused,
        (
            select count(distinct tenant) from deletion_cutover.standing_refusals()
            -- `hold place` pauses its tenant first, and that is no news while it still runs.
            where reason <> 'hold_unconfirmed' or at < now() - interval '30 seconds'
        ) as tenants_refused,
        (select last_value from deletion_cutover.refusal_count) as holds_refused,
        (
            select json_object_agg(cause, array[jobs, age]) from unnest(%s::text[]) cause, lateral (
                select count(*) as jobs,
                    coalesce(date_part('epoch', now() - min(created_at)), 0) as age
                from (
                    select created_at from job where {_WAITING}
                    order by created_at limit {COUNT_LIMIT}
                ) oldest
            ) its
        ) as waiting,
        (
            select coalesce(date_part('epoch', now() - min(created_at)), 0)
            from deletion_cutover.owed_audit
        ) as owed_audit_age
"""

# The same pages each time, so that they stay in the cache and the estimate holds still.
_ESTIMATE = f"""
    {READING}
    with sample as (
        select least(1, %s * current_setting('block_size')::float8
            / greatest(1, pg_relation_size('public.artifact_deletion_jobs'))) as share
    ), job as (
        select status, available_at, last_error_class from public.artifact_deletion_jobs
        tablesample system (100 * (select share from sample)) repeatable (0)
    )
    select share,
        (select count(*) from job where {_DUE} or {_LOCKED_OUT}) as backlog,
        (select count(*) from job where {_LATER}) as deferred,
        (select count(*) from job where {_DEAD}) as dead,
        (
            select json_object_agg(cause, (select count(*) from job where {_WAITING}))
            from unnest(%s::text[]) cause
        ) as waiting
    from sample
"""

_PROGRESS = """
    select pg_stat_get_tuples_inserted('public.artifact_unlink_fences'::regclass) as begun, (
        select count(*) from (
            select tenant from deletion_cutover.tenant_pauses
            union select tenant from deletion_cutover.standing_refusals()
        ) paused
    ) as tenants
"""


@dataclass(frozen=True)
class Fences:
    unresolved: int
    oldest_started_at: datetime | None
    oldest_age: float


@dataclass(frozen=True)
class Queue:
    backlog: int
    backlog_age: float
    deferred: int
    dead_letters: int
    paused: str | None
    tenants_paused: int
    tenants_refused: int
    holds_refused: int
    # For each cause: how many jobs, and how long ago the oldest was queued.
    waiting: dict[str, tuple[int, float]]
    owed_audit_age: float
    is_estimated: bool = False


def fences(db: Database) -> Fences:
    seen = db.one(_FENCES, timeout=5)
    if seen.filtered:
        raise Refused("RowSecurity", "row security on the fence table could hide a fence")
    if seen.stale:
        raise Refused("StaleView", "a standby, or an isolation above READ COMMITTED, can lag")
    return Fences(seen.count, seen.oldest, seen.age)


def queue(db: Database) -> Queue:
    seen = Queue(*db.one(_QUEUE, [list(CAUSES)], timeout=5))
    counts = seen.backlog, seen.deferred, seen.dead_letters, *(n for n, _ in seen.waiting.values())
    return _estimated(db, seen) if COUNT_LIMIT in counts else seen


def activity(db: Database) -> Activity:
    jobs, unresolved, progress = queue(db), fences(db), db.one(_PROGRESS)
    return Activity(
        due_jobs=jobs.backlog,
        waiting_jobs=jobs.deferred,
        dead_letters=jobs.dead_letters,
        is_estimated=jobs.is_estimated,
        paused_tenants=progress.tenants,
        refused_tenants=jobs.tenants_refused,
        unresolved_fences=unresolved.unresolved,
        oldest_fence_at=unresolved.oldest_started_at,
        fences_begun=progress.begun,
    )


def _estimated(db: Database, seen: Queue) -> Queue:
    sample = db.one(_ESTIMATE, [SAMPLE_PAGES, list(CAUSES)], timeout=5)

    def beyond(counted: int, sampled: int) -> int:
        return counted if counted < COUNT_LIMIT else max(counted, round(sampled / sample.share))

    return replace(
        seen,
        backlog=beyond(seen.backlog, sample.backlog),
        deferred=beyond(seen.deferred, sample.deferred),
        dead_letters=beyond(seen.dead_letters, sample.dead),
        waiting={c: (beyond(n, sample.waiting[c]), age) for c, (n, age) in seen.waiting.items()},
        is_estimated=True,
    )
