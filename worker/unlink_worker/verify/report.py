"""One run, from the checks of the mount to the result. The fields are the JSON's."""

from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.observe import erasures, hold_history, holdings, records, schema
from fence_db.observe.erasures import Erased
from fence_db.observe.files import Role
from fence_db.observe.hold_history import BEGINNINGS, ENDS, Event
from fence_db.observe.holdings import Holdings
from fence_db.protocol import pauses
from unlink_worker.storage import Storage
from unlink_worker.verify import mount, progress
from unlink_worker.verify.comparison import Comparison, Difference, Kind, State
from unlink_worker.verify.sights import Looker


@dataclass(frozen=True)
class Hold:
    placed: Event
    ended: Event | None
    erased_before: Erased
    erased_under: int
    maybe_erased_under: int
    jobs: list[str]


@dataclass(frozen=True)
class Certificate:
    tenant: str
    history_complete_since: datetime
    holds: list[Hold]
    not_placed: list[Event]
    erased: Erased
    unchecked: int


@dataclass(frozen=True)
class Report:
    ok: bool
    as_of: datetime
    database: str
    volume: str
    gated_at: datetime
    was_restored: bool
    has_drift: bool
    digests: bool
    files: dict[Role, dict[State, int]]
    differences: dict[Kind, int]
    listed: list[Difference]
    certificate: Certificate | None


def make(db: Database, storage: Storage, login: str | None, *, digests: bool) -> Report:
    if not schema.is_guarded(db):
        raise Refused("NotMigrated", "0104 is not applied; finish the cutover first")
    since = hold_history.complete_since(db)
    tenant = None if login is None else pauses.require_tenant_with_a_past(db, login)
    doing = "checking the mount"
    comparison = None
    with progress.reporting(lambda: comparison.progress() if comparison else doing):
        volume, as_of = mount.require_in_use(db, storage), erasures.now(db)
        certificate = owned = None
        if tenant is not None:
            doing = "reading the holds and erasures"
            owned = holdings.of(db, tenant)
            certificate = _certify(db, tenant, owned, since, as_of)
        comparison = Comparison(db, Looker(storage, digests=digests), owned)
        for hold in certificate.holds if certificate else []:
            if hold.erased_under:
                comparison.add(Difference("erased_under_hold", "hold", hold.placed.hold))
            if hold.maybe_erased_under:
                comparison.add(Difference("maybe_erased_under_hold", "hold", hold.placed.hold))
        comparison.run()

        # A mount may have gone meanwhile.
        mount.require_in_use(db, storage)
        if not comparison.differences:
            kept = [comparison.files["artifact"], comparison.files["queued"]]
            # One tenant's files can all be gone from the right volume.
            absent = 0 if tenant else sum(states["absent"] for states in kept)
            mount.require_files(db, storage, volume, sum(s["present"] for s in kept), absent)
    trust = records.describe(db)
    return Report(
        ok=not comparison.differences,
        as_of=as_of,
        database=trust.database,
        volume=volume,
        gated_at=trust.gated_at,
        was_restored=trust.was_restored,
        has_drift=trust.has_drift,
        digests=digests,
        files=comparison.files,
        differences=dict(comparison.differences),
        listed=comparison.listed,
        certificate=certificate,
    )


def _certify(
    db: Database, tenant: str, owned: Holdings, since: datetime, as_of: datetime
) -> Certificate:
    events = [event for name in owned.names for event in hold_history.events(db, name)]
    events.sort(key=attrgetter("at"))
    periods = erasures.periods(events)
    erased, tallies = erasures.tallies(db, owned, periods, as_of)
    holds = [
        Hold(period.beginning, period.end, tally.before, tally.under, tally.maybe_under, tally.jobs)
        for period, tally in zip(periods, tallies, strict=True)
    ]
    not_placed = [event for event in events if event.event not in BEGINNINGS + ENDS]
    return Certificate(tenant, since, holds, not_placed, erased, holdings.count_unnamed(db, owned))
