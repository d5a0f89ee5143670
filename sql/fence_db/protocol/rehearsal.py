"""Trying a worker's steps on the live tables, as this login. The server rolls each one back."""

from collections.abc import Sequence

from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.facts import Problem, Rehearsal

_STAND_INS = "select installation, job from deletion_cutover.stand_ins()"
_REHEARSE = "select deletion_cutover.rehearse(%s, %s, %s) as ran"

_STEPS = {
    "claim": "claiming jobs",
    "witness": "checking for a restore",
    "audit": "writing an audit row",
    "begin": "beginning a fence",
    "complete": "completing a job",
    "fail": "failing a job",
}

StandIn = tuple[str | None, str | None]


def rehearse(db: Database) -> Rehearsal:
    try:
        with db.transaction():
            accounts: list[StandIn] = [tuple(row) for row in db.run(_STAND_INS)]
    except Refused as refusal:
        return Rehearsal(failures=[Problem(refusal.reason, f"finding jobs and holds: {refusal}")])
    jobs = [stand_in for stand_in in accounts if stand_in[1]]
    subjects: dict[str, Sequence[StandIn]] = {"claim": [(None, None)], "witness": [(None, None)]}
    subjects["audit"] = list(dict.fromkeys((installation, None) for installation, _ in accounts))
    return sum((_step(db, step, subjects.get(step, jobs)) for step in _STEPS), Rehearsal())


def _step(db: Database, step: str, stand_ins: Sequence[StandIn]) -> Rehearsal:
    """Fails for a fault of the site, or for one that every tenant has. One bad job is neither."""
    passed, refusals = False, []
    for stand_in in stand_ins:
        try:
            passed |= _ran(db, step, stand_in)
        except Refused as refusal:
            refusals.append(refusal)
    if passed or len(refusals) < 2:
        refusals = [refusal for refusal in refusals if refusal.is_site_fault]
    failures = [Problem(each.reason, f"{_STEPS[step]}: {each}") for each in refusals]
    skipped = [] if passed or failures else [f"{_STEPS[step]}: nothing was free to try it on"]
    return Rehearsal(list(dict.fromkeys(failures)), skipped)


def _ran(db: Database, step: str, stand_in: StandIn) -> bool:
    try:
        # The caller may be in a transaction, which an error must not end.
        with db.transaction():
            return bool(db.one(_REHEARSE, [step, *stand_in], timeout=3).ran)
    except Refused as refusal:
        if refusal.is_contention:
            return False
        raise
