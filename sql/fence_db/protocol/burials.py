"""The uploads that a worker saw in the place of a mount that was down or wrong."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from fence_db.connection import Database

# The witness stands still during such a fault, so whatever went astray is newer.
_NEWEST = """
    set local search_path = deletion_cutover, public;
    with wanted (prefixes) as (select %s::text[])
    select *, coalesce((select date_part('epoch', last_vouched_at())::bigint - 60), 0) as modified
    from (
        (
            select storage_path, bytes from wanted,
                (select * from artifacts order by uploaded_at desc limit 10000) newest
            where storage_path ^@ any(prefixes) limit 200
        ) union (
            select storage_path, artifact_bytes from wanted, (
                select * from artifact_deletion_jobs
                where status = 'available' and available_at <= now()
                order by available_at desc limit 10000
            ) newest
            where storage_path ^@ any(prefixes) limit 200
        )
    ) uploads
"""
_ADD = """
    insert into deletion_cutover.buried_files
    select * from json_populate_recordset(null::deletion_cutover.buried_files, %s)
    on conflict do nothing
"""
_NOTED = """
    set local search_path = deletion_cutover, public;
    select * from buried_files where exists (select from claims_on(file_key(path))) limit 200
"""
_FORGET = "delete from deletion_cutover.buried_files where coalesce(path = any(%s::text[]), true)"


class Upload(NamedTuple):
    path: str
    bytes: int
    modified: int


def newest_uploads(db: Database, prefixes: Sequence[str]) -> list[Upload]:
    """Each with the earliest time at which it can have gone astray."""
    return [Upload(*row) for row in db.run(_NEWEST, [prefixes])]


def add(db: Database, uploads: Sequence[Upload]) -> None:
    db.run(_ADD, [json.dumps([upload._asdict() for upload in uploads])])


def noted(db: Database) -> list[Upload]:
    return [Upload(*row) for row in db.run(_NOTED)]


def forget(db: Database, paths: Sequence[str] | None = None) -> None:
    """With no paths, all of them."""
    db.run(_FORGET, [paths])
