"""The files that a worker saw in the place of a mount, each with its modification time."""

import json
from collections.abc import Mapping, Sequence

from fence_db.connection import Database

_NEWEST = """
    select storage_path from (
        select storage_path from public.artifacts order by uploaded_at desc limit 10000
    ) newest
    where starts_with(storage_path, %s) limit 200
"""
_ADD = """
    insert into deletion_cutover.buried_files as noted (path, modified)
    select key, value::bigint from jsonb_each_text(%s) order by key
    on conflict (path) do update set modified = excluded.modified, noted_at = now()
    where excluded.modified > noted.modified
"""
_NOTED = """
    set local search_path = deletion_cutover, public;
    set local enable_seqscan = off;
    set local jit = off;
    select path, modified from buried_files
    where exists (select from claims_on(file_key(path)) offset 0)
"""
# A file that has got no row in an hour is no upload.
_FORGET_FOUND = """
    set local search_path = deletion_cutover, public;
    set local enable_seqscan = off;
    set local jit = off;
    delete from buried_files where path = any(%s::text[]) or noted_at < now() - interval '1 hour'
        and not exists (select from claims_on(file_key(path)) offset 0)
"""


def newest_uploads(db: Database, prefix: str) -> list[str]:
    return [path for (path,) in db.run(_NEWEST, [prefix])]


def add(db: Database, files: Mapping[str, int]) -> None:
    db.run(_ADD, [json.dumps(files)])


def noted(db: Database) -> dict[str, int]:
    """Those that an artifact or a job names."""
    return dict(db.run(_NOTED))


def forget_found(db: Database, paths: Sequence[str]) -> None:
    db.run(_FORGET_FOUND, [paths])


def forget_all(db: Database) -> None:
    db.run("delete from deletion_cutover.buried_files")
