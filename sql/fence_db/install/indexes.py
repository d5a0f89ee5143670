"""The indexes that our guards and metrics need on the application's tables."""

from fence_db.connection import Database

_INDEXES = {
    "deletion_cutover_job_file_idx": (
        "public.artifact_deletion_jobs (deletion_cutover.path_key(lower(storage_path)))"
    ),
    "deletion_cutover_job_trouble_idx": (
        "public.artifact_deletion_jobs (status) "
        "where status = 'dead_letter' or last_error_class = 'lease_expired'"
    ),
    "deletion_cutover_job_cause_idx": (
        "public.artifact_deletion_jobs (status, last_error_class, created_at, id) "
        "where last_error_class is not null"
    ),
    "deletion_cutover_artifact_file_idx": (
        "public.artifacts (deletion_cutover.path_key(lower(storage_path)))"
    ),
    "deletion_cutover_artifact_upload_idx": "public.artifacts (uploaded_at)",
    "deletion_cutover_login_idx": (
        "public.installations (deletion_cutover.tenant_name(account_login))"
    ),
    "deletion_cutover_hold_tenant_idx": (
        "public.legal_holds (deletion_cutover.tenant_name(tenant_id)) where active"
    ),
    # The application's begin would read every active hold for each job.
    "deletion_cutover_hold_login_idx": "public.legal_holds (lower(tenant_id)) where active",
    # By the statistics no fence is open, so the planner finds 0104's two indexes equally cheap, and
    # may read the wrong one whole for each job. A hash index is always estimated below both.
    "deletion_cutover_fence_job_idx": (
        "{fences} using hash (deletion_job_id) where settled_at is null"
    ),
}

_RETIRED = ["deletion_cutover_job_path_idx", "deletion_cutover_artifact_path_idx"]

LONGEST_BUILD = 6 * 3600

# Until the gate, the fence table and its indexes are in our schema.
_EITHER = (
    "coalesce(to_regclass('public.' || %(name)s), to_regclass('deletion_cutover.' || %(name)s))"
)
_TABLE = f"select {_EITHER}::text as name"
_INDEX = f"select indexrelid::regclass::text, indisvalid from pg_index where indexrelid = {_EITHER}"

# reset_val is what the server and the role have set, whatever this transaction has.
_TIME_LIMITS = """
    select name from pg_settings
    where name in ('statement_timeout', 'lock_timeout', 'transaction_timeout') and reset_val <> '0'
"""


def build(db: Database) -> None:
    """Without blocking a writer. A build that was killed leaves an invalid index, and is redone."""
    for name, definition in _definitions(db).items():
        found = db.run(_INDEX, {"name": name})
        if found and found[0].indisvalid:
            continue
        _drop(db, name)
        _run_with_no_time_limit(db, f"create index concurrently {name} on {definition}")


def drop_retired(db: Database) -> None:
    for name in _RETIRED:
        _drop(db, name)


def build_in_transaction(db: Database) -> None:
    """Only for tables that nobody else can see."""
    for name, definition in _definitions(db).items():
        db.run(f"create index {name} on {definition}")


def _definitions(db: Database) -> dict[str, str]:
    fences = db.one(_TABLE, {"name": "artifact_unlink_fences"}).name
    return {name: definition.format(fences=fences) for name, definition in _INDEXES.items()}


def _drop(db: Database, name: str) -> None:
    for index, _ in db.run(_INDEX, {"name": name}):
        _run_with_no_time_limit(db, f"drop index concurrently {index}")


def _run_with_no_time_limit(db: Database, statement: str) -> None:
    """SET LOCAL cannot reach a statement that must be alone in its transaction."""
    limits = [name for (name,) in db.run(_TIME_LIMITS)]
    if not limits:
        db.run_bare(statement, None, LONGEST_BUILD)
        return
    # The sleep lets the rest reach a pooler before it could lend this connection to another.
    lift = [*(f"set {name} = 0" for name in limits), "select pg_sleep(0.2)"]
    restore = [f"reset {name}" for name in limits]
    db.run_back_to_back([lift, [statement], restore], LONGEST_BUILD)
