"""What the database knows of the storage volume, and whether a login can act as a worker."""

from fence_db.connection import Database

# The queue is read from its tail, which a running worker reaches last. A leased job's file may be
# gone already, so it can only count in the volume's favour.
_SAMPLE = """
    set local row_security = off;
    (select storage_path, true from public.artifacts limit 100)
    union all
    (
        select storage_path, true from public.artifact_deletion_jobs
        where status = 'available' and storage_driver = 'local'
        order by available_at desc limit 100
    )
    union all
    (select storage_path, false from public.artifact_deletion_jobs where status = 'leased' limit 20)
"""

_LACKING = """
    set local search_path = deletion_cutover, public;
    select format('%s on %s', privilege, relation) as what from (
        select 'SELECT', unnest(array[
            'artifact_deletion_jobs', 'artifact_unlink_fences', 'artifacts', 'audit_events',
            'installations', 'legal_holds', 'release_runs', 'repositories', 'former_names',
            'former_claims', 'fence_owners', 'quarantines', 'tenant_pauses', 'refusal_slots'
        ])
        union all
        select 'INSERT', unnest(array[
            'artifact_unlink_fences', 'audit_events', 'fence_owners', 'quarantines'
        ])
        union all
        select 'UPDATE', unnest(array['artifact_deletion_jobs', 'artifact_unlink_fences', 'state'])
    ) need (privilege, relation)
    where not has_any_column_privilege(relation, privilege)
    union all
    select format('BYPASSRLS, since %s has row security', relation) from unnest(array[
        'artifact_deletion_jobs', 'artifact_unlink_fences', 'artifacts', 'audit_events',
        'installations', 'legal_holds', 'release_runs', 'repositories'
    ]) relation
    where row_security_active(relation)
"""


def known_volume(db: Database) -> str | None:
    volume: str | None = db.one("select volume::text from deletion_cutover.state").volume
    return volume


def register(db: Database, volume: str, replacing: str | None) -> None:
    """Does nothing if the database no longer knows `replacing`: someone else was first."""
    db.run(
        "update deletion_cutover.state set volume = %s where volume is not distinct from %s",
        [volume, replacing],
    )


def sample_paths(db: Database) -> dict[str, bool]:
    """Some paths that the database names, and whether each file should exist."""
    return dict(db.run(_SAMPLE))


def lacking_privileges(db: Database) -> list[str]:
    return [row.what for row in db.run(_LACKING)]
