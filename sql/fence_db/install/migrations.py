"""Run-once migrations of schema deletion_cutover, and their checksummed ledger."""

from fence_db import scripts
from fence_db.connection import Database
from fence_db.observe import schema

_CREATE_LEDGER = """
    create schema deletion_cutover;
    create table deletion_cutover.migrations (
        version text primary key,
        checksum text not null,
        applied_at timestamptz not null default now()
    );
"""

# Workers queue behind a waiting ALTER TABLE, and a hold waits for them for only 2 s.
_GIVE_WAY = "set local lock_timeout = '500ms';"
_RECORD = "insert into migrations values (%s, %s)"


def apply(db: Database) -> None:
    """Inside the caller's transaction, as the owner."""
    if not schema.is_installed(db):
        db.run(_CREATE_LEDGER)
    for version in schema.pending_migrations(db):
        script = scripts.migrations()[version]
        db.run(_GIVE_WAY + script, timeout=120)
        db.run(_RECORD, [version, scripts.checksum(script)])
