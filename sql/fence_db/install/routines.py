"""Replacing the whole set of functions and triggers with this release's.

All of it runs inside the caller's transaction, as the owner.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from fence_db import scripts
from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.install.privileges import GRANTS_LOCK

_DEFINITION = re.compile(r"^(?=create or replace function (\w+))", re.MULTILINE)
_CANNOT_REPLACE = "42P13"

# Each query gives a statement that drops the object, and the version of its catalog row.
_FUNCTIONS = """
    select format('drop routine if exists %s cascade', oid::regprocedure) as drop, xmin::text
    from pg_proc where pronamespace = 'deletion_cutover'::regnamespace
        and oid not in (select tgfoid from pg_trigger)
"""
_TRIGGERS = """
    select format('drop trigger %I on %s', tgname, tgrelid::regclass) as drop, pg_trigger.xmin::text
    from pg_trigger join pg_class on pg_class.oid = tgrelid
    where starts_with(tgname, 'a_deletion_cutover_') and relnamespace = 'public'::regnamespace
"""

# Those that a trigger still used had to wait until the tables were locked.
_UNUSED_TRIGGER_FUNCTIONS = """
    select format('drop function %s', oid::regprocedure) as drop from pg_proc
    where pronamespace = 'deletion_cutover'::regnamespace and prorettype = 'trigger'::regtype
        and oid not in (select tgfoid from pg_trigger)
"""

_WAIT_FOR_GRANTS = f"select pg_advisory_xact_lock({GRANTS_LOCK})"

# The application queues behind a waiting DROP TRIGGER.
_GIVE_WAY = "set local lock_timeout = '200ms';"
_RECORD = "update state set routines_checksum = %s, routines_release = %s"


def install(db: Database) -> None:
    """In place, so that a function keeps its grants and a running worker goes on calling it."""
    db.run(_WAIT_FOR_GRANTS)
    _, *parts = _DEFINITION.split(scripts.routines())
    with _dropping_what_is_not_rewritten(db, _FUNCTIONS):
        for name, definition in zip(parts[::2], parts[1::2], strict=True):
            _replace(db, name, definition)
    db.run("select pin_settings()")
    db.run(_RECORD, [scripts.checksum(scripts.routines()), scripts.release()])


def arm(db: Database) -> None:
    """With the tables locked: put the triggers in place, and record what drift is a change from."""
    with _dropping_what_is_not_rewritten(db, _TRIGGERS):
        db.run("select create_triggers()")
    for unused in db.run(_UNUSED_TRIGGER_FUNCTIONS):
        db.run(unused.drop)
    db.run("select enable_triggers_always(); select record_catalog()")


def _replace(db: Database, name: str, definition: str) -> None:
    try:
        with db.transaction():
            db.run(definition)
    except Refused as refusal:
        if refusal.sqlstate != _CANNOT_REPLACE:
            raise
        # Its result type, or the name or default of a parameter, has changed.
        db.run(f"{_GIVE_WAY} drop function deletion_cutover.{name} cascade; {definition}")


@contextmanager
def _dropping_what_is_not_rewritten(db: Database, listing: str) -> Iterator[None]:
    before = set(db.run(listing))
    yield
    for gone in sorted(before.intersection(db.run(listing))):
        db.run(_GIVE_WAY + gone.drop)
