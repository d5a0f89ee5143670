"""Prepare, gate, abort, pause and resume. Each compares the state row with its caller's ticket.

A ticket of None is the command line.
"""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, astuple

from fence_db import scripts
from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.facts import Report, StoppedWorker, Ticket
from fence_db.install import grants, indexes, migrations, routines
from fence_db.observe import evidence, schema
from fence_db.observe.state import observe_schema
from fence_db.protocol import pauses

# lock_key(258), which does not exist yet when this is first taken.
_TRY_PREPARING_LOCK = "select pg_try_advisory_xact_lock(7234307576654295298) as taken"

# Whoever logs in, the tables' owner owns what we create.
AS_OWNER = """
    select set_config('role', pg_get_userbyid(relowner), true) from pg_class
    where oid = 'public.artifact_deletion_jobs'::regclass;
    set local search_path = deletion_cutover, public, pg_temp;
    set local check_function_bodies = off;
"""

_CREATE_STATE = "insert into state (identity) values (%s) on conflict do nothing"
_LOCK_STATE = "select stage from state for update"
_IS_FIRST_RELEASE = "select routines_checksum is null as yes from state"
_TAKE_STATE = "select take_state(%s, %s, %s, %s)"
_REQUIRE_TICKET = "select deletion_cutover.require_ticket(%s, %s, %s)"
_NOTE_OWNERS = "select note_names(); select trace_earlier_homes()"
_LOOK_BACK = f"{_NOTE_OWNERS}; select notice_earlier_gate()"
_MARK_PREPARED = "update state set stage = 'prepared' where stage = 'unprepared'"
_MARK_GATED = """
    update state set stage = 'gated', gated_at = clock_timestamp(),
        epoch = case when epoch ~ 'rewound' then epoch else current_epoch() end
"""
_ABORT = "select commit_durably(); select abort_attempt(%s, %s, %s)"
_RELEASE = """
    update deletion_cutover.state set owner = null, attempt = null, digest = null where owner = %s
"""

# The first report stays, since it is the one that the gate was sent with.
_STORE_REPORT = """
    insert into cutover_reports (owner, markdown, facts)
    select coalesce(owner, ''), %s, %s from state on conflict do nothing;
    insert into worker_images (owner, image) select coalesce(owner, ''), %s from state
"""

_IS_STAGED = "select to_regclass('deletion_cutover.artifact_unlink_fences') is not null as yes"
_UNSTAGE = "drop table if exists deletion_cutover.artifact_unlink_fences"
_PUBLISH_STAGED = "alter table deletion_cutover.artifact_unlink_fences set schema public;"
_RECORD_0104 = f"insert into cloud_schema_migrations values ('{scripts.VERSION_0104}')"

# Refusals first, so that a crash before the gate casts no doubt on the fences made here.
_TAKE_OVER_QUEUE = """
    select record_refusals(); select keep_changed_names(); select join_earlier_reinstalls();
    select quarantine_leases(%s, %s); select note_stray_holds()
"""
_TAKE_OVER_FIRST_RELEASE = """
    select note_stray_holds(); select keep_earlier_overflow(); select trace_earlier_transfers();
    select join_earlier_reinstalls(); select note_fence_owners(); select doubt_earlier_repairs()
"""


def prepare(db: Database, ticket: Ticket | None, replacing: str | None = None) -> None:
    """Do all that can be done while old workers run. After the gate: adopt, upgrade and repair."""
    with _alone(db):
        install(db, ticket, replacing)
        # Before the indexes, because even an index calls its function as the role that writes.
        grants.require(db)
        indexes.build(db)
        indexes.drop_retired(db)
        mark_prepared(db, ticket)


def install(db: Database, ticket: Ticket | None, replacing: str | None) -> None:
    """Bring our schema up to this release."""
    facts = observe_schema(db)
    for problem in facts.problems:
        if problem.reason != "SchemaDrift":
            raise Refused(problem.reason, problem.message)
    with as_owner(db):
        migrations.apply(db)
        db.run(_CREATE_STATE, [facts.identity])
        if not (is_gated := db.one(_LOCK_STATE).stage == "gated"):
            routines.install(db)
            db.run(_TAKE_STATE, [*_fields(ticket), replacing])
            _stage_0104(db)
            db.run(_LOOK_BACK, timeout=120)
    if is_gated:
        if not facts.problems:
            # First, or the new guards would scan the application's tables until these are built.
            indexes.build(db)
        _renew_guards(db, ticket, replacing, drifted=bool(facts.problems))


def mark_prepared(db: Database, ticket: Ticket | None) -> None:
    with as_owner(db):
        if ticket:
            db.run(_REQUIRE_TICKET, _fields(ticket))
        db.run(_MARK_PREPARED)


def gate(
    db: Database,
    ticket: Ticket | None,
    stopped: Iterable[StoppedWorker],
    report: Report | None = None,
    *,
    check_grants: bool = True,
) -> None:
    """Apply 0104 in one transaction. A live lease that `stopped` does not cover refuses it."""
    with as_owner(db):
        stage = db.one(_LOCK_STATE).stage
        if ticket or stage != "gated":
            db.run(_REQUIRE_TICKET, _fields(ticket))
        if stage != "gated" and (stage != "prepared" or schema.is_outdated(db)):
            raise Refused("NotPrepared", f"the database is {stage} or outdated; prepare it first")
        if report:
            _store(db, report)
        if stage == "gated":
            return
        # The application's own 0104 may have come since, and our staged table would hide its.
        if is_theirs := schema.has_0104(db):
            db.run(_UNSTAGE)
        if check_grants:
            grants.require(db)

        # Again, for all that came since preparing. Before the locks, which stop the application.
        db.run(_NOTE_OWNERS, timeout=120)
        db.run("select commit_durably(); select lock_tables()")
        if not is_theirs:
            db.run(_PUBLISH_STAGED + scripts.application("0104_functions") + _RECORD_0104)
        db.run(_TAKE_OVER_QUEUE, [json.dumps(list(map(asdict, stopped)), default=str), not ticket])
        db.run(scripts.application("0104_triggers"))
        routines.arm(db)
        db.run(_MARK_GATED)
        schema.has_0104(db)  # Raises, and so rolls back, if any part is missing.


def record(db: Database, ticket: Ticket, report: Report) -> None:
    """Notes the workers' image, and stores the report unless this cutover has one."""
    with as_owner(db):
        db.run(_REQUIRE_TICKET, _fields(ticket))
        _store(db, report)


def abort(db: Database, ticket: Ticket) -> None:
    if schema.is_installed(db):
        with as_owner(db):
            db.run(_ABORT, _fields(ticket))


def release(db: Database, ticket: Ticket) -> None:
    """Let another cutover take over. Until one gates or aborts, the ledger still refuses 0104."""
    if schema.is_installed(db):
        db.run(_RELEASE, [ticket.owner])


def pause(db: Database, ticket: Ticket, by: str, reason: str | None = None) -> None:
    with db.transaction():
        db.run(_REQUIRE_TICKET, _fields(ticket))
        pauses.pause(db, None, by, reason)


def resume(
    db: Database, ticket: Ticket, by: str, reason: str | None = None, *, restored: bool = False
) -> None:
    with db.transaction():
        db.run(_REQUIRE_TICKET, _fields(ticket))
        pauses.lift(db, None, by, reason, restored=restored)
    pauses.wake(db, "deletion_paused")


@contextmanager
def as_owner(db: Database) -> Iterator[None]:
    """One transaction, with the rights of the application's tables' owner."""
    with db.transaction():
        try:
            db.run(AS_OWNER)
        except Refused as refusal:
            if refusal.reason != "PermissionDenied":
                raise
            raise Refused(
                "NotOwner",
                "this login does not own the application's tables; migrate as their owner, or "
                "as a member of deletion_cutover_migrator (see `fence-db roles`)",
            ) from None
        yield


def _renew_guards(
    db: Database, ticket: Ticket | None, replacing: str | None, *, drifted: bool
) -> None:
    """New tables are committed by now, so that a DBA can grant on them. Until that is done, this
    rolls back, and the routines that the application and the workers use stay as they are.
    """
    with as_owner(db):
        is_first_release = db.one(_IS_FIRST_RELEASE).yes
        if is_due := drifted or schema.routines_are_outdated(db):
            routines.install(db)
            grants.require(db)
        db.run(_TAKE_STATE, [*_fields(ticket), replacing])
        if not is_due:
            return
        if is_first_release:
            db.run("select respell_earlier_holds(); select trace_earlier_homes()", timeout=120)
        db.run("select lock_tables(); select count_earlier_doubts()")
        # Drift may come of a restore that an earlier release's epoch cannot show.
        db.run("select lengthen_earlier_epoch() where not %s; select latch_restore()", [drifted])
        if is_first_release:
            db.run(_TAKE_OVER_FIRST_RELEASE, timeout=120)
        if drifted:
            db.run(scripts.application("0104_triggers") + "select pause(null, 'repair')")
        routines.arm(db)


def _store(db: Database, report: Report) -> None:
    if evidence.last_image(db) != report.image:
        db.run(_STORE_REPORT, astuple(report))


def _fields(ticket: Ticket | None) -> tuple[object, ...]:
    return astuple(ticket) if ticket else (None, None, None)


@contextmanager
def _alone(db: Database) -> Iterator[None]:
    """Hold a lock on a second connection, since a concurrent index build has no transaction."""
    with Database.like(db) as holder, holder.transaction(idle_limit=indexes.LONGEST_BUILD):
        deadline = time.monotonic() + 30
        # Waiting in the server would hold a snapshot, and the other's build would wait for that.
        while not holder.one(_TRY_PREPARING_LOCK).taken:
            if time.monotonic() > deadline:
                raise Refused("Busy", "another process is preparing this database; try again")
            time.sleep(0.1)
        yield


def _stage_0104(db: Database) -> None:
    if schema.has_0104(db):
        db.run(_UNSTAGE)
        return
    if not db.one(_IS_STAGED).yes:
        db.run(scripts.application("0104_table"))
    db.run("select reserve_0104()")
