"""The indexes that our guards and metrics need on the application's tables."""

from fence_db.connection import Database

_INDEXES = {
    "deletion_cutover_job_path_idx": (
        "public.artifact_deletion_jobs (deletion_cutover.path_key(storage_path))"
    ),
    "deletion_cutover_job_trouble_idx": (
        "public.artifact_deletion_jobs (status) "
        "where status = 'dead_letter' or last_error_class = 'lease_expired'"
    ),
    "deletion_cutover_artifact_path_idx": (
        "public.artifacts (deletion_cutover.path_key(storage_path))"
    ),
    "deletion_cutover_hold_tenant_idx": (
        "public.legal_holds (deletion_cutover.tenant_name(tenant_id)) where active"
    ),
}

LONGEST_BUILD = 6 * 3600


def build(db: Database) -> None:
    """Without blocking a writer. A build that was killed leaves an invalid index, and is redone."""
    for name, definition in _INDEXES.items():
        found = db.run(
            "select indisvalid from pg_index where indexrelid = to_regclass(%s)", [f"public.{name}"]
        )
        if found and found[0].indisvalid:
            continue
        if found:
            db.run_bare(f"drop index concurrently public.{name}", None, LONGEST_BUILD)
        db.run_bare(f"create index concurrently {name} on {definition}", None, LONGEST_BUILD)
