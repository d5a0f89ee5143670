"""What the database knows of the storage volume."""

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

_KNOWN = "select volume::text from deletion_cutover.state"
_REGISTER = "update deletion_cutover.state set volume = %s where volume is not distinct from %s"


def known_volume(db: Database) -> str | None:
    volume: str | None = db.one(_KNOWN).volume
    return volume


def register(db: Database, volume: str, replacing: str | None) -> None:
    """Does nothing if the database no longer knows `replacing`: someone else was first."""
    db.run(_REGISTER, [volume, replacing])


def sample_paths(db: Database) -> dict[str, bool]:
    """Some paths that the database names, and whether each file should exist."""
    return dict(db.run(_SAMPLE))
