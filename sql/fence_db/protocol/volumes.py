"""What the database knows of the storage volume."""

import json
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from fence_db.connection import Database

# A worker has only seen the mounts. A person says that they are right, or all that there are.
Mounts = Literal["seen", "right", "all"]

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

# A file of the last minute may not show on every node yet.
_NEWEST_UPLOADS = """
    set local row_security = off;
    select mount, storage_path, bytes from (
        select mount, storage_path, bytes,
            row_number() over (partition by mount order by uploaded_at desc) as place
        from (
            select storage_path, bytes, uploaded_at from public.artifacts
            where uploaded_at < now() - interval '1 minute'
            order by uploaded_at desc limit %(depth)s
        ) artifact, lateral (
            select max(point) as mount from unnest(%(mounts)s::text[]) point
            where starts_with(storage_path, point || '/')
        ) part
    ) upload
    where place <= 50
        and not exists (select from deletion_cutover.witness where gets_no_uploads = %(volume)s)
    order by place
"""
_EXPECT_NO_UPLOADS = """
    update deletion_cutover.witness set gets_no_uploads = %s, absent_uploads = default
"""
_ABSENT_UPLOADS = "select absent_uploads from deletion_cutover.witness"
_NOTE_ABSENT_UPLOADS = "update deletion_cutover.witness set absent_uploads = %s"

_UNCHECKED_UPLOADS = "select * from deletion_cutover.unchecked_uploads()"
_RECORD_UPLOADS = "select deletion_cutover.record_uploads(%s::text[], %s::text[], %s, %s, %s)"

_IS_SURVEYED = "select exists (select from deletion_cutover.witness where surveyed = %s) as yes"
_RECORD_SURVEY = "select deletion_cutover.record_survey(%s, %s, %s::text[], %s) as is_changed"
_DATE_LAYOUT = "update deletion_cutover.witness set layout_changed_at = now()"

_KNOWN = "select volume::text from deletion_cutover.state"
_REGISTER = "update deletion_cutover.state set volume = %s where volume is not distinct from %s"


class Upload(NamedTuple):
    id: str
    path: str
    bytes: int
    uploaded_at: datetime
    layout_changed_at: datetime | None


def known_volume(db: Database) -> str | None:
    volume: str | None = db.one(_KNOWN).volume
    return volume


def register(db: Database, volume: str, replacing: str | None) -> None:
    """Does nothing if the database no longer knows `replacing`: someone else was first."""
    db.run(_REGISTER, [volume, replacing])


def sample_paths(db: Database) -> dict[str, bool]:
    """Some paths that the database names, and whether each file should exist."""
    return dict(db.run(_SAMPLE))


def newest_uploads(
    db: Database, volume: str | None, mounts: list[str], depth: int
) -> list[dict[str, int]]:
    """For each part that has some: paths and sizes, the newest first.

    There are none if a person said that they go elsewhere.
    """
    by_part: defaultdict[str | None, dict[str, int]] = defaultdict(dict)
    values = {"volume": volume, "mounts": mounts, "depth": depth}
    for mount, path, size in db.run(_NEWEST_UPLOADS, values, timeout=120):
        by_part[mount].setdefault(path, size)
    return list(by_part.values())


def absent_uploads(db: Database) -> dict[str, int]:
    """Those for which a worker last refused the volume, whatever became of their artifacts."""
    return dict(db.one(_ABSENT_UPLOADS).absent_uploads)


def note_absent_uploads(db: Database, sizes: Mapping[str, int]) -> None:
    db.run(_NOTE_ABSENT_UPLOADS, [json.dumps(sizes)])


def unchecked_uploads(db: Database) -> list[Upload]:
    """The next few that no worker has looked for, the oldest first."""
    return [Upload(*row) for row in db.run(_UNCHECKED_UPLOADS)]


def record_uploads(db: Database, looked_for: list[Upload], seen: set[str]) -> None:
    """It counts for nothing if the mounts changed meanwhile."""
    last, unseen = looked_for[-1], [upload.id for upload in looked_for if upload.id not in seen]
    db.run(_RECORD_UPLOADS, [list(seen), unseen, last.uploaded_at, last.id, last.layout_changed_at])


def expect_uploads(db: Database, volume: str, *, expected: bool) -> None:
    db.run(_EXPECT_NO_UPLOADS, [None if expected else volume])


def is_surveyed(db: Database, volume: str) -> bool:
    return bool(db.one(_IS_SURVEYED, [volume]).yes)


def record_survey(
    db: Database, volume: str, targets: Mapping[str, str], mounts: list[str], mounts_are: Mounts
) -> None:
    values = [volume, json.dumps(targets), mounts, mounts_are]
    if db.one(_RECORD_SURVEY, values, timeout=120).is_changed:
        date_layout(db)


def date_layout(db: Database) -> None:
    """After a commit that forgot the sightings. A job that was queued meanwhile went by them."""
    db.run(_DATE_LAYOUT)
