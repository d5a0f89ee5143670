"""Judges a run by the times of unlinks, of commits, and of what the clients were told."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

HELD_FILE_LOST = "held files lost"
NO_FENCE = "unlinks without a committed fence"
FALSE_OUTCOME = "false outcomes"
FENCE_LOST = "fences lost, or settled without audit or proof"
NEEDLESS_REFUSAL = "holds refused with no stuck fence"
PAUSE_IGNORED = "fences begun after a refused hold"
LEFT_BEHIND = "files never erased"
KINDS = [
    HELD_FILE_LOST, NO_FENCE, FALSE_OUTCOME, FENCE_LOST, NEEDLESS_REFUSAL, PAUSE_IGNORED,
    LEFT_BEHIND,
]  # fmt: skip

# A hold waits for 2 s. A fence that outlasts most of that may be why it was refused.
_STUCK_SECONDS = 1.5

# Its own copy of each fence, since settling overwrites the row and with it the commit time.
INSTALL = """
    create schema oracle;
    create table oracle.begun (token uuid, job text, started_at timestamptz, xact xid8);
    create function oracle.note() returns trigger language plpgsql security definer as $$
    begin
        insert into oracle.begun
        select token, deletion_job_id, started_at, pg_current_xact_id() from added;
        return null;
    end $$;
    create trigger oracle after insert on artifact_unlink_fences
        referencing new table as added execute function oracle.note();
"""

_FENCES = """
    select begun.job, fence.worker_id as worker, fence.outcome,
        extract(epoch from begun.started_at)::float8 as started,
        extract(epoch from pg_xact_commit_timestamp(xact::xid))::float8 as committed,
        case when fence.outcome is null then 'infinity'
            else extract(epoch from pg_xact_commit_timestamp(fence.xmin))::float8
        end as settled,
        coalesce(noted.by_person, false) as by_person, noted.token is not null as noted
    from oracle.begun
    left join artifact_unlink_fences fence using (token)
    left join (
        select (metadata ->> 'token')::uuid as token, bool_or(actor_type = 'user') as by_person
        from audit_events where metadata ? 'token' group by 1
    ) noted using (token)
"""

_ENDINGS = """
    select job.id, deletion_outcome, array_remove(array_agg(metadata ->> 'outcome'), null)
    from artifact_deletion_jobs job
    left join audit_events
        on subject_id = job.artifact_id and event_type = 'artifact.object.deleted'
    group by job.id
"""


class Span(NamedTuple):
    start: float
    end: float


@dataclass
class File:
    owners: list[int]
    jobs: list[str]
    live: bool = False


@dataclass
class History:
    """What the clients did and were told. A tenant is a number, whatever its login is by now."""

    files: dict[str, File] = field(default_factory=dict)
    # From the acknowledgement until the release was sent.
    holds: dict[int, list[Span]] = field(default_factory=lambda: defaultdict(list))
    # From the sending of a hold until its refusal.
    refusals: dict[int, list[Span]] = field(default_factory=lambda: defaultdict(list))
    # From a refusal until the next hold or resume was sent.
    pauses: dict[int, list[Span]] = field(default_factory=lambda: defaultdict(list))
    kills: dict[str, float] = field(default_factory=dict)


def judge(connection, history, unlinks):
    """How often each kind of violation is proven. `unlinks` lacks the files that never existed."""
    fences = defaultdict(list)
    for fence in connection.execute(_FENCES):
        fences[fence.job].append(fence)
    endings = {job: (outcome, audited) for job, outcome, audited in connection.execute(_ENDINGS)}

    found = Counter(dict.fromkeys(KINDS, 0))
    touching, begun_for = defaultdict(list), defaultdict(list)
    for path, file in history.files.items():
        its_fences = [fence for job in file.jobs for fence in fences[job]]
        for owner, job in zip(file.owners, file.jobs, strict=True):
            touching[owner] += its_fences
            # Once a shared file is gone, the other owner's job may end whoever is paused.
            begun_for[owner] += [f for f in its_fences if f.job == job or f.outcome == "deleted"]
        if unlink := unlinks.get(path):
            found.update(_judge_unlink(unlink, file, its_fences, history))
        elif path in unlinks and not file.live:
            found[LEFT_BEHIND] += 1
        for job in file.jobs:
            found.update(_judge_records(fences[job], *endings[job], history))
        found[FALSE_OUTCOME] += _false_outcomes(its_fences, file, path in unlinks, unlink)
    for tenant in history.refusals:
        found.update(_judge_refusals(tenant, touching[tenant], history))
        found.update(_judge_pauses(tenant, begun_for[tenant], history))
    return dict(found)


def _judge_unlink(unlink, file, fences, history):
    holds = (hold for owner in file.owners for hold in history.holds[owner])
    if file.live or any(h.start < unlink.earliest and unlink.latest < h.end for h in holds):
        yield HELD_FILE_LOST
    if not any(_may_cover(fence, unlink) for fence in fences):
        yield NO_FENCE


def _may_cover(fence, unlink):
    return fence.committed <= unlink.latest and unlink.earliest <= fence.settled


def _false_outcomes(fences, file, existed, unlink):
    def is_true(fence):
        if fence.outcome == "deleted":
            return bool(unlink) and _may_cover(fence, unlink)
        if fence.outcome == "missing":
            return not existed or (bool(unlink) and unlink.earliest <= fence.settled)
        # A shared file may go by its other job while this fence fails.
        alone = unlink and len(file.jobs) == 1
        return not (alone and fence.committed < unlink.earliest and unlink.latest < fence.settled)

    settled = [fence for fence in fences if fence.outcome]
    erased_twice = sum(fence.outcome == "deleted" for fence in settled) > 1
    return erased_twice + sum(not is_true(fence) for fence in settled)


def _judge_records(fences, outcome, audited, history):
    erasures = [fence.outcome for fence in fences if fence.outcome in ("deleted", "missing")]
    if not erasures == audited == ([outcome] if outcome else []):
        yield FALSE_OUTCOME
    for fence in fences:
        unproven = fence.by_person and history.kills.get(fence.worker, math.inf) > fence.settled
        if not fence.outcome or unproven or (fence.outcome == "failed" and not fence.noted):
            yield FENCE_LOST


def _judge_refusals(tenant, fences, history):
    for sent, refused in history.refusals[tenant]:
        if not any(f.committed <= refused and f.settled >= sent + _STUCK_SECONDS for f in fences):
            yield NEEDLESS_REFUSAL


def _judge_pauses(tenant, fences, history):
    for start, end in history.pauses[tenant]:
        yield from (PAUSE_IGNORED for fence in fences if start < fence.started < end)
