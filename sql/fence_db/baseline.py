"""The application's own schema: creating it for a trial, and recognising 0104 in it."""

from importlib.resources import files

from fence_db.connection import Database
from fence_db.errors import Refused

VERSION_0104 = "0104_durable_artifact_unlink_fences"

_TABLES = [
    "cloud_schema_migrations", "installations", "repositories", "release_runs", "artifacts",
    "artifact_deletion_jobs", "legal_holds", "audit_events",
]  # fmt: skip

_PARTS_OF_0104 = """
    select 'its ledger row' as name,
        exists (select from public.cloud_schema_migrations where version = %s) as present
    union all
    select name, to_regclass('public.' || name) is not null from unnest(array[
        'artifact_unlink_fences', 'artifact_unlink_fences_active_job_idx'
    ]) name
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


def script(*names: str) -> str:
    return "\n".join((files("fence_db") / f"app/{name}.sql").read_text() for name in names)


def missing_tables(db: Database) -> list[str]:
    query = "select name from unnest(%s::text[]) name where to_regclass('public.' || name) is null"
    return [row.name for row in db.run(query, [_TABLES])]


def create_schema(db: Database) -> None:
    if len(missing_tables(db)) < len(_TABLES):
        raise Refused("NotEmpty", "the database already has the application's tables")
    db.run(script("baseline_tables", "baseline_triggers", "baseline_queue"), timeout=60)


def has_0104(db: Database) -> bool:
    """Whether 0104 is applied, by us or by the application. Half of it is refused."""
    parts = db.run(_PARTS_OF_0104, [VERSION_0104])
    missing = [part.name for part in parts if not part.present]
    if 0 < len(missing) < len(parts):
        raise Refused(
            "Partial0104",
            f"0104 is half applied: {', '.join(missing[:3])} missing; "
            "a DBA must complete it or remove the rest",
        )
    return not missing


def is_guarded(db: Database) -> bool:
    """Whether our hold trigger is in place. Any login can tell."""
    query = """
        select from pg_trigger where tgrelid = to_regclass('public.legal_holds')
            and tgname = 'a_deletion_cutover_hold' and tgenabled = 'A'
    """
    return bool(db.one(f"select exists ({query}) as yes").yes)
