"""A tenant's recorded erasures, set against the times in which it was held."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from fence_db.connection import Database
from fence_db.observe.hold_history import BEGINNINGS, ENDS, Event
from fence_db.observe.holdings import OWNS_JOB, Holdings
from fence_db.observe.reading import READING

_NOW = "select clock_timestamp() as at"

# A fence outlasts its job's row, and an old worker's erasure has a job and no fence. Only the login
# that an erasure was made under is dated, so any other owner may have come to the file later.
_TALLIES = f"""
    {READING}
    with erasure as materialized (
        select coalesce(job.id, deletion_job_id) as job, artifact_bytes as bytes,
            coalesce(outcome, deletion_outcome) as outcome, started_at, settled_at,
            case when deletion_outcome is not null then completed_at end as completed_at,
            coalesce(settled_at, completed_at) as at,
            (select started_at from release_runs where id = release_run_id) as run_began,
            tenant_name(coalesce(
                tenant_key, (select account_login from installations where id = installation_id)
            )) as login
        from (select * from artifact_deletion_jobs where {OWNS_JOB}) job
        full join (select * from artifact_unlink_fences where outcome <> 'failed') fence
            on deletion_job_id = job.id
        where coalesce(outcome, deletion_outcome) is not null
            and (job.id is not null or tenant_name(tenant_key) = any(%(names)s))
    )
    select tally.* from unnest(
        %(logins)s::text[], %(earliest)s::timestamptz[], %(began)s::timestamptz[],
        %(is_stated)s::boolean[], %(ended)s::timestamptz[], %(is_end_known)s::boolean[]
    ) with ordinality period (login, earliest, began, is_stated, ended, is_end_known, place),
    lateral (
        select count(*) filter (where is_before and outcome = 'deleted') as deleted,
            count(*) filter (where is_before and outcome = 'missing') as missing,
            case when bool_or(is_before and outcome = 'deleted' and bytes is null) is not true
                then coalesce(sum(bytes) filter (where is_before and outcome = 'deleted'), 0)
            end as bytes,
            max(at) filter (where is_before) as last_at,
            count(*) filter (where is_within and is_sure) as under,
            count(*) filter (where is_within and not is_sure) as maybe_under,
            coalesce((array_agg(job order by at) filter (where is_within))[:20], '{{}}') as jobs
        from erasure, lateral (
            -- A row states when its transaction began. The hold then waited for the fences.
            select coalesce(earliest, '-infinity') + case
                when is_stated and settled_at is not null then 5 * hold_wait() else '0'
            end
        ) in_force (since), lateral (
            select (
                settled_at >= since and started_at < ended
                or completed_at >= since and completed_at < ended
                -- No worker looks at a held file, so one that went under a hold is missed later.
                or outcome = 'missing' and at >= since and (run_began < ended) is not false
            ) is true
        ) overlap (is_within), lateral (
            select at < since and not is_within, (
                outcome = 'deleted' and erasure.login = period.login and is_end_known
                and greatest(at, completed_at) >= began
            ) is true
        ) verdict (is_before, is_sure)
    ) tally
    order by place
"""


@dataclass
class Period:
    """One stretch of time in which a hold was in force."""

    beginning: Event
    # Before its beginning if that was only noticed, and None if nothing bounds it.
    earliest: datetime | None
    end: Event | None = None


@dataclass(frozen=True)
class Erased:
    deleted: int
    # Found absent, with nobody known to have removed them.
    missing: int
    # Of the deleted ones. None if a job's row has gone, and its size with it.
    bytes: int | None
    last_at: datetime | None


@dataclass(frozen=True)
class Tally:
    before: Erased
    under: int
    maybe_under: int
    # The first few of both kinds.
    jobs: list[str]


def now(db: Database) -> datetime:
    at: datetime = db.one(_NOW).at
    return at


def periods(history: Iterable[Event]) -> list[Period]:
    found: list[Period] = []
    latest: dict[tuple[str | None, str], Period] = {}
    for event in history:
        last = latest.get(key := (event.hold, event.tenant))
        if event.event in BEGINNINGS:
            since_last = last.end.at if last and last.end else None
            latest[key] = Period(event, since_last if event.timing == "noticed" else event.at)
            found.append(latest[key])
        elif event.event in ENDS and last and not last.end:
            last.end = event
    return found


def tallies(
    db: Database, holdings: Holdings, held: list[Period], as_of: datetime
) -> tuple[Erased, list[Tally]]:
    """All that was erased until `as_of`, and a tally for each period.

    Take `as_of` before the history, or what follows a later release would count as under the hold.
    """
    # The first has no length, so everything comes before it.
    values = holdings._asdict() | {
        "logins": ["", *(p.beginning.tenant for p in held)],
        "earliest": [as_of, *(p.earliest for p in held)],
        "began": [as_of, *(p.beginning.at for p in held)],
        "is_stated": [False, *(p.beginning.timing == "stated" for p in held)],
        "ended": [as_of, *(p.end.at if p.end else as_of for p in held)],
        "is_end_known": [True, *(not p.end or p.end.timing != "noticed" for p in held)],
    }
    total, *each = (Tally(Erased(*row[:4]), *row[4:]) for row in db.run(_TALLIES, values, 3600))
    return total.before, each
