"""Bounded, read-only counts of fences and of the queue. An unsure answer is an error, never 0."""

from dataclasses import dataclass
from datetime import datetime

from fence_db.connection import Database
from fence_db.errors import Refused

COUNT_LIMIT = 50_000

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

_QUEUE = f"""
    set transaction read only;
    set local enable_seqscan = off;
    set local enable_bitmapscan = off;
    set local row_security = off;
    set local jit = off;
    with job as not materialized (select status, available_at from public.artifact_deletion_jobs)
    select
        (select count(*) from (
            select from job where status = 'available' and available_at <= now()
            limit {COUNT_LIMIT}
        ) due) as backlog,
        (select coalesce(extract(epoch from now() - min(available_at)), 0)::float8 from job
            where status = 'available' and available_at <= now()) as backlog_age,
        (select count(*) from (
            select from job where status = 'available' and available_at > now() limit {COUNT_LIMIT}
        ) later) as deferred,
        (select count(*) from (
            select from job where status = 'dead_letter' limit {COUNT_LIMIT}
        ) dead) as dead_letters,
        deletion_cutover.pause_reason() as paused,
        (select count(*) from deletion_cutover.tenant_pauses) as tenants_paused,
        (
            select count(distinct tenant) from deletion_cutover.standing_refusals()
            -- `hold place` pauses its tenant first, and that is no news while it still runs.
            where reason <> 'hold_unconfirmed' or at < now() - interval '30 seconds'
        ) as tenants_refused,
        (select last_value from deletion_cutover.refusal_count) as holds_refused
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


def fences(db: Database) -> Fences:
    seen = db.one(_FENCES, timeout=5)
    if seen.filtered:
        raise Refused("RowSecurity", "row security on the fence table could hide a fence")
    if seen.stale:
        raise Refused("StaleView", "a standby, or an isolation above READ COMMITTED, can lag")
    return Fences(seen.count, seen.oldest, seen.age)


def queue(db: Database) -> Queue:
    return Queue(*db.one(_QUEUE, timeout=5))
