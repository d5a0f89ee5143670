"""Prepare, gate, abort, pause and resume: each a compare-and-swap of the state row.

A ticket of None is the command line.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple

from fence_db import scripts
from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.facts import Ticket
from fence_db.install import indexes, migrations, routines
from fence_db.observe import schema
from fence_db.observe.state import IDENTITY, observe, observe_schema
from fence_db.protocol import pauses

__all__ = ["abort", "gate", "observe", "pause", "prepare", "release", "resume"]

# lock_key(258), which does not exist yet when this is first taken.
_PREPARING_LOCK = 7234307576654295298

_REQUIRE_TICKET = "select deletion_cutover.require_ticket(%s, %s, %s)"

# Whoever logs in, the tables' owner owns what we create.
_AS_OWNER = """
    select set_config('role', pg_get_userbyid(relowner), true) from pg_class
    where oid = 'public.artifact_deletion_jobs'::regclass;
    set local search_path = deletion_cutover, public, pg_temp;
    set local check_function_bodies = off;
"""

_RECORD_STOCK_FUNCTIONS = """
    update state set stock_functions = array(
        select md5(prosrc) from pg_proc where oid in (
            'boardreadyops_begin_artifact_unlink'::regproc,
            'boardreadyops_settle_artifact_unlink'::regproc
        )
    );
"""


def prepare(db: Database, ticket: Ticket | None, replacing: str | None = None) -> None:
    """Do all that can be done while old workers run. After the gate: adopt, upgrade and repair."""
    with _alone(db):
        facts = observe_schema(db)
        for problem in facts.problems:
            if problem.reason != "SchemaDrift":
                raise Refused(problem.reason, problem.message)
        drifted = bool(facts.problems)
        with _as_owner(db):
            migrations.apply(db)
            db.run(f"insert into state (identity) values ({IDENTITY}) on conflict do nothing")
            if changed := drifted or schema.routines_are_outdated(db):
                routines.install(db)
            db.run("select take_state(%s, %s, %s, %s)", [*_fields(ticket), replacing])
            if db.one("select stage from state").stage != "gated":
                _stage_0104(db)
                db.run("select note_names()")
            elif changed:
                db.run("select lock_tables()")
                if drifted:
                    db.run(scripts.application("0104_triggers") + "select pause(null, 'repair')")
                routines.arm(db)
        # First, because even an index calls its function as the role that writes the row.
        _require_grants(db)
        indexes.build(db)
        with _as_owner(db):
            if ticket:
                db.run(_REQUIRE_TICKET, _fields(ticket))
            db.run("update state set stage = 'prepared' where stage = 'unprepared'")


def gate(db: Database, ticket: Ticket | None, stopped: Iterable[str]) -> None:
    """Apply 0104 in one transaction. A live lease of a worker not in `stopped` refuses it."""
    with _as_owner(db):
        stage = db.one("select stage from state for update").stage
        if ticket or stage != "gated":
            db.run(_REQUIRE_TICKET, _fields(ticket))
        if stage == "gated":
            return
        if stage != "prepared" or schema.is_outdated(db):
            raise Refused("NotPrepared", f"the database is {stage} or outdated; prepare it first")
        _require_grants(db)

        db.run("select commit_durably(); select lock_tables()")
        if not schema.has_0104(db):
            db.run(
                "alter table deletion_cutover.artifact_unlink_fences set schema public;"
                + scripts.application("0104_functions")
                + _RECORD_STOCK_FUNCTIONS
                + "set local deletion_cutover.gating = on;"
                + f"insert into cloud_schema_migrations values ('{scripts.VERSION_0104}');"
            )
        db.run("select keep_changed_names(); select quarantine_leases(%s::text[])", [list(stopped)])
        db.run(scripts.application("0104_triggers"))
        routines.arm(db)
        db.run(
            "update state set stage = 'gated', gated_at = clock_timestamp(), "
            + "epoch = current_epoch()"
        )
        schema.has_0104(db)  # Raises, and so rolls back, if any part is missing.


def abort(db: Database, ticket: Ticket) -> None:
    if schema.is_installed(db):
        with _as_owner(db):
            db.run("select commit_durably(); select abort_attempt(%s, %s, %s)", _fields(ticket))


def release(db: Database, ticket: Ticket) -> None:
    """Let another cutover take over. Until one gates or aborts, the ledger still refuses 0104."""
    if schema.is_installed(db):
        db.run(
            "update deletion_cutover.state set owner = null, attempt = null, digest = null "
            "where owner = %s",
            [ticket.owner],
        )


def pause(db: Database, ticket: Ticket, by: str) -> None:
    with db.transaction():
        db.run(_REQUIRE_TICKET, _fields(ticket))
        pauses.pause(db, None, by)


def resume(db: Database, ticket: Ticket, by: str) -> None:
    with db.transaction():
        db.run(_REQUIRE_TICKET, _fields(ticket))
        pauses.lift(db, None, by)
    pauses.wake(db, "deletion_paused")


def _fields(ticket: Ticket | None) -> tuple[object, ...]:
    return astuple(ticket) if ticket else (None, None, None)


@contextmanager
def _as_owner(db: Database) -> Iterator[None]:
    with db.transaction():
        try:
            db.run(_AS_OWNER)
        except Refused as refusal:
            if refusal.reason != "PermissionDenied":
                raise
            raise Refused(
                "NotOwner",
                "this login does not own the application's tables; migrate as their owner, or "
                "as a member of deletion_cutover_migrator (see `fence-db roles`)",
            ) from None
        yield


@contextmanager
def _alone(db: Database) -> Iterator[None]:
    """Hold a lock on a second connection, since a concurrent index build has no transaction."""
    with db.twin() as holder, holder.transaction(idle_limit=indexes.LONGEST_BUILD):
        deadline = time.monotonic() + 30
        # Waiting in the server would hold a snapshot, for which the other's build waits in turn.
        while not holder.one("select pg_try_advisory_xact_lock(%s) as had", [_PREPARING_LOCK]).had:
            if time.monotonic() > deadline:
                raise Refused("Busy", "another process is preparing this database; try again")
            time.sleep(0.1)
        yield


def _stage_0104(db: Database) -> None:
    if schema.has_0104(db):
        db.run("drop table if exists deletion_cutover.artifact_unlink_fences")
        return
    if not db.one("select to_regclass('deletion_cutover.artifact_unlink_fences') as staged").staged:
        db.run(scripts.application("0104_table"))
    db.run("select reserve_0104()")


def _require_grants(db: Database) -> None:
    if lacking := [row[0] for row in db.run("select deletion_cutover.missing_grants() limit 3")]:
        raise Refused(
            "MissingGrant",
            f"{'; '.join(lacking)}. Have a DBA apply `fence-db roles`, "
            "grant deletion_cutover_app to each, and give each what it still lacks",
        )
