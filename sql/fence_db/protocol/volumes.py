"""What the database knows of the storage volume."""

import json
from collections.abc import Mapping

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

# By the application's index on runs. A file of the last minute may not show on every node yet.
_NEWEST_UPLOADS = """
    set local row_security = off;
    select storage_path, bytes from unnest(array['standard', 'safe']) mode, lateral (
        select id from (
            select id from public.release_runs where trust_mode = mode
            order by started_at desc limit 5000
        ) recent
        where exists (
            select from public.artifacts
            where run_id = recent.id and uploaded_at < now() - interval '1 minute' offset 0
        ) limit %s
    ) run, lateral (
        select storage_path, bytes, uploaded_at from public.artifacts
        where run_id = run.id and uploaded_at < now() - interval '1 minute'
        order by uploaded_at desc limit 5
    ) artifact
    where not exists (select from deletion_cutover.witness where gets_no_uploads = %s)
    order by uploaded_at desc
"""
_EXPECT_NO_UPLOADS = "update deletion_cutover.witness set gets_no_uploads = %s"

_ABSENT_UPLOADS = """
    set local row_security = off;
    set local search_path = deletion_cutover, public;
    select storage_path, bytes from witness, unnest(absent_uploads) path, lateral (
        select storage_path, bytes from artifacts
        where file_key(storage_path) = file_key(path) order by uploaded_at desc limit 1
    ) artifact
    where coalesce(gets_no_uploads <> %s, true)
"""
_NOTE_ABSENT_UPLOADS = """
    update deletion_cutover.witness set absent_uploads = %(paths)s::text[]
    where absent_uploads <> %(paths)s::text[]
"""

_IS_SURVEYED = "select exists (select from deletion_cutover.witness where surveyed = %s) as yes"
_RECORD_SURVEY = "select deletion_cutover.record_survey(%s, %s, %s::text[], %s)"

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


def newest_uploads(db: Database, volume: str | None, runs: int) -> dict[str, int]:
    """Paths and sizes, the newest first. None if a person said that they go elsewhere."""
    newest: dict[str, int] = {}
    for path, size in db.run(_NEWEST_UPLOADS, [runs, volume], timeout=120):
        newest.setdefault(path, size)
    return newest


def absent_uploads(db: Database, volume: str | None) -> dict[str, int]:
    """Those for which a worker last refused the volume, and that are still live."""
    return dict(db.run(_ABSENT_UPLOADS, [volume]))


def note_absent_uploads(db: Database, paths: list[str]) -> None:
    db.run(_NOTE_ABSENT_UPLOADS, {"paths": paths})


def expect_uploads(db: Database, volume: str, *, expected: bool) -> None:
    db.run(_EXPECT_NO_UPLOADS, [None if expected else volume])


def is_surveyed(db: Database, volume: str) -> bool:
    return bool(db.one(_IS_SURVEYED, [volume]).yes)


def record_survey(
    db: Database, volume: str, targets: Mapping[str, str], mounts: list[str], *, forget_mounts: bool
) -> None:
    db.run(_RECORD_SURVEY, [volume, json.dumps(targets), mounts, forget_mounts], timeout=120)
