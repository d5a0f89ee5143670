"""What the database has of the application's schema and of ours, against what we ship."""

from fence_db import scripts
from fence_db.connection import Database
from fence_db.errors import Refused

APPLICATION_TABLES = [
    "cloud_schema_migrations", "installations", "repositories", "release_runs", "artifacts",
    "artifact_deletion_jobs", "legal_holds", "audit_events",
]  # fmt: skip

_MISSING_TABLES = """
    select name from unnest(%s::text[]) name where to_regclass('public.' || name) is null
"""

_PARTS_OF_0104 = """
    select 'artifact_unlink_fences' as name,
        to_regclass('public.artifact_unlink_fences') is not null as present
    union all
    select 'artifact_unlink_fences_active_job_idx', exists (
        select from pg_index where indisunique and indisvalid
            and indexrelid = to_regclass('public.artifact_unlink_fences_active_job_idx')
    )
    union all
    select name, to_regprocedure('public.' || name) is not null from unnest(array[
        'boardreadyops_hold_unlink_lock_key(text)',
        'boardreadyops_begin_artifact_unlink(text, text, uuid)',
        'boardreadyops_settle_artifact_unlink(text, text, uuid, text)',
        'boardreadyops_guard_legal_hold_admission()',
        'boardreadyops_guard_installation_while_unlinking()',
        'boardreadyops_guard_deletion_job_ownership()',
        'boardreadyops_guard_deletion_job_truncate()'
    ]) name
"""

_OTHER_SIGNS_OF_0104 = """
    select exists (select from public.cloud_schema_migrations where version = %s) as recorded,
        exists (
            select from pg_trigger where tgname = 'boardreadyops_legal_hold_admission_guard'
                and tgrelid = 'public.legal_holds'::regclass
        ) as guards_holds
"""

_IS_GUARDED = """
    select exists (
        select from pg_trigger where tgrelid = to_regclass('public.legal_holds')
            and tgname = 'a_deletion_cutover_hold' and tgenabled = 'A'
    ) as yes
"""

_IS_INSTALLED = "select to_regclass('deletion_cutover.migrations') is not null as yes"
_APPLIED = "select version, checksum from deletion_cutover.migrations"

# As JSON, because an older schema lacks these columns.
_ROUTINES = """
    select to_jsonb(state) -> 'routines_checksum' as checksum,
        to_jsonb(state) -> 'routines_release' as release
    from deletion_cutover.state
"""


def missing_tables(db: Database) -> list[str]:
    return [row.name for row in db.run(_MISSING_TABLES, [APPLICATION_TABLES])]


def has_0104(db: Database) -> bool:
    """Whether 0104's objects exist, under whatever number it was applied. Half of it is refused."""
    try:
        return _look_for_0104(db)
    except Refused as refusal:
        if refusal.reason != "Partial0104":
            raise
        # It may have committed in the middle of the look, which can happen only once.
        return _look_for_0104(db)


def _look_for_0104(db: Database) -> bool:
    parts = db.run(_PARTS_OF_0104)
    signs = db.one(_OTHER_SIGNS_OF_0104, [scripts.VERSION_0104])
    missing = [part.name for part in parts if not part.present]
    if len(missing) == len(parts) and not signs.recorded:
        return False
    # Once recorded or guarded by us it was whole, so a lost trigger is drift, which we repair.
    if not (missing or signs.guards_holds or signs.recorded or _is_gated(db)):
        missing = ["its triggers"]
    if missing:
        raise Refused(
            "Partial0104",
            f"0104 is half applied: {', '.join(missing[:3])} missing or changed; "
            "a DBA must complete it or remove the rest",
        )
    return True


def is_guarded(db: Database) -> bool:
    """Whether our hold trigger is in place. Any login can tell."""
    return bool(db.one(_IS_GUARDED).yes)


def is_installed(db: Database) -> bool:
    return bool(db.one(_IS_INSTALLED).yes)


def pending_migrations(db: Database, *, newer_is_fine: bool = False) -> list[str]:
    """A worker runs on a newer schema. Nothing migrates one."""
    ours, applied = scripts.migrations(), dict(db.run(_APPLIED))
    for version, checksum in applied.items():
        if version > max(ours) and not newer_is_fine:
            raise _newer(version)
        if version in ours and scripts.checksum(ours[version]) != checksum:
            raise Refused("ChecksumMismatch", f"{version} differs from the one that was applied")
    return [version for version in ours if version not in applied]


def routines_are_outdated(db: Database, *, newer_is_fine: bool = False) -> bool:
    installed = db.one(_ROUTINES)
    if installed.checksum == scripts.checksum(scripts.routines()):
        return False
    is_newer = (installed.release or []) > scripts.release()
    if is_newer and not newer_is_fine:
        raise _newer("its routines")
    return not is_newer


def is_outdated(db: Database, *, newer_is_fine: bool = False) -> bool:
    pending = pending_migrations(db, newer_is_fine=newer_is_fine)
    return routines_are_outdated(db, newer_is_fine=newer_is_fine) or bool(pending)


def _is_gated(db: Database) -> bool:
    return is_installed(db) and db.one("select stage from deletion_cutover.state").stage == "gated"


def _newer(what: str) -> Refused:
    return Refused("NewerSchema", f"a newer release applied {what}; upgrade this one")
