"""The history of holds, as a person would tell it. None stands for what nobody recorded."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.observe import schema
from fence_db.observe.reading import READING

BEGINNINGS = ("placed", "reactivated")
ENDS = ("released", "deleted", "moved")

_SINCE = "select hold_log_since from deletion_cutover.state"

# One statement, so that an entry which a worker moves meanwhile is seen once.
_ENTRIES = f"""
    {READING}
    with entry as (
        select * from logged_entries()
        union all
        select * from unlogged_entries()
        union all
        select entry.* from refusals,
            refusal_entries(tenant, reason, at, id, actor, why) entry
        union all
        select entry.* from unrecorded_refusals() memo,
            refusal_entries(memo.tenant, memo.reason, clock_timestamp()) entry
    ), placed as (
        select distinct hold_id, tenant, actor, reason from entry where event = 'placed'
    ), spelling as (
        -- See add_spellings. Every derived id has this version digit.
        select distinct extra.hold_id, main.hold_id as main_id
        from placed extra join placed main using (actor, reason)
        where substr(extra.hold_id, 15, 1) = '8'
            and extra.hold_id = derived_id(main.hold_id, extra.tenant)
    )
    select hold_id as row_id, at, timing, event, tenant_name(tenant) as tenant,
        coalesce(main_id, hold_id) as hold, actor, reason
    from entry left join spelling using (hold_id)
    where coalesce(tenant_name(tenant) = %s, true)
    order by at, event <> 'placed', main_id is not null
"""


@dataclass(frozen=True)
class Event:
    at: datetime
    # `stated`: by the hold's own row. `noticed`: it happened at an unknown time before `at`.
    timing: Literal["seen", "stated", "noticed"]
    event: str
    tenant: str
    hold: str | None
    by: str | None
    reason: str | None


def complete_since(db: Database) -> datetime:
    """Of earlier times, the history has only what the holds' rows still stated then."""
    if schema.is_outdated(db, newer_is_fine=True) or not (since := db.one(_SINCE).hold_log_since):
        raise Refused("SchemaOutdated", "this needs a later schema; run `fence-db prepare`")
    assert isinstance(since, datetime)
    return since


def events(db: Database, tenant: str | None) -> list[Event]:
    """In time order. `tenant` is spelled as the guards spell it."""
    entries = [(row_id, Event(*rest)) for row_id, *rest in db.run(_ENTRIES, [tenant], timeout=60)]
    return list(_each_failure_once(list(_each_hold_once(entries))))


def _each_hold_once(entries: list[tuple[str, Event]]) -> Iterator[Event]:
    """A hold with rows for several spellings is in force from the first until the last."""
    active_rows: defaultdict[str | None, set[str]] = defaultdict(set)
    for row_id, event in entries:
        rows = active_rows[event.hold]
        was_in_force = bool(rows)
        if event.event in BEGINNINGS:
            rows.add(row_id)
        elif event.event in ENDS:
            rows.discard(row_id)
        if not (was_in_force and rows and event.event in BEGINNINGS + ENDS):
            yield event


def _each_failure_once(history: list[Event]) -> Iterator[Event]:
    """`hold place` notes its attempt before the outcome, and a guard notes each refusal too."""
    outcomes = {e.hold: e.event for e in history if e.hold and e.event in ("placed", "refused")}
    awaiting_the_guard: set[str] = set()
    for event in history:
        if event.event == "not_placed" and event.hold in outcomes:
            if outcomes[event.hold] == "refused":
                awaiting_the_guard.add(event.tenant)
        elif event.hold is None and event.tenant in awaiting_the_guard:
            awaiting_the_guard.remove(event.tenant)
        else:
            yield event
