"""Migrations as the application's own runner would apply them."""

from fence_db import scripts

_BEGIN = "boardreadyops_begin_artifact_unlink"

_RESERVATION_CHECK = """
    perform pg_advisory_xact_lock(
        hashtextextended('boardreadyops/artifact-path/v1:' || job.storage_path, 0)
    );
    if exists (
        select from artifact_export_copy_reservations
        where storage_path = job.storage_path and released_at is null
    ) then
        update artifact_deletion_jobs
        set status = 'available', available_at = now() + interval '30 minutes', lease_owner = null,
            lease_expires_at = null, attempt_count = attempt_count - 1,
            last_error_class = 'export_copy_in_progress', last_error_message = 'An export reads it.'
        where id = p_job_id;
        return 'held';
    end if;
"""


def apply_0104(connection):
    connection.execute(scripts.application(*scripts.PARTS_OF_0104))
    connection.execute("insert into cloud_schema_migrations values (%s)", [scripts.VERSION_0104])


def apply_0110(connection):
    """Replaces begin with one that also yields to an export's copy."""
    (begin,) = connection.execute("select pg_get_functiondef(%s::regproc)", [_BEGIN]).fetchone()
    before, insert, after = begin.partition("insert into artifact_unlink_fences")
    connection.execute("""
        create table artifact_export_copy_reservations (storage_path text, released_at timestamptz);
        grant select on artifact_export_copy_reservations to deletion_cutover_worker
    """)
    connection.execute(before + _RESERVATION_CHECK + insert + after)
