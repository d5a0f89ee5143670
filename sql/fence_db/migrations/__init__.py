"""Our own schema, deletion_cutover, and its checksummed ledger."""

from functools import cache
from hashlib import sha256
from importlib.resources import files

from fence_db import baseline
from fence_db.connection import Database
from fence_db.errors import Refused

# Whoever logs in, the tables' owner owns what a migration creates.
AS_OWNER = """
    select set_config('role', pg_get_userbyid(relowner), true) from pg_class
    where oid = 'public.artifact_deletion_jobs'::regclass;
    set local search_path = deletion_cutover, public, pg_temp;
    set local check_function_bodies = off;
"""

_LEDGER = """
    create schema deletion_cutover;
    create table deletion_cutover.migrations (
        version text primary key,
        checksum text not null,
        applied_at timestamptz not null default now()
    );
"""


@cache
def _scripts() -> dict[str, str]:
    found = {file.name: file for file in files(__name__).iterdir() if file.name.endswith(".sql")}
    return {name.removesuffix(".sql"): found[name].read_text() for name in sorted(found)}


def _checksum(script: str) -> str:
    return sha256(script.encode()).hexdigest()


def checksums() -> dict[str, str]:
    """All the SQL that a cutover applies, for approvers to agree to."""
    gate = baseline.script("0104_table", "0104_functions", "0104_triggers")
    scripts = _scripts() | {baseline.VERSION_0104: gate}
    return {version: _checksum(script) for version, script in scripts.items()}


def installed(db: Database) -> bool:
    return bool(db.one("select to_regclass('deletion_cutover.migrations') is not null as yes").yes)


def pending(db: Database, *, newer_is_fine: bool = False) -> list[str]:
    """The migrations still to apply. A worker runs on a newer schema; nothing migrates one."""
    ours = checksums()
    applied = dict(db.run("select version, checksum from deletion_cutover.migrations"))
    for version, checksum in applied.items():
        if version not in ours and not newer_is_fine:
            raise Refused("NewerSchema", f"a newer release applied {version}; upgrade this one")
        if ours.get(version, checksum) != checksum:
            raise Refused("ChecksumMismatch", f"{version} differs from the one that was applied")
    return [version for version in _scripts() if version not in applied]


def apply(db: Database, *, repair: bool = False) -> bool:
    """Inside the caller's transaction, as the owner. Says whether anything ran."""
    if not installed(db):
        db.run(_LEDGER)
    new = pending(db)
    for version, script in _scripts().items():
        if version in new or (repair and not version.endswith("_tables")):
            db.run(script, timeout=60)
        if version in new:
            db.run("insert into migrations values (%s, %s)", [version, _checksum(script)])
    if new or repair:
        db.run("select pin_settings()")
    return bool(new) or repair
