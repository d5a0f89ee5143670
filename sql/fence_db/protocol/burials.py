"""The paths of uploads that a worker saw in the bare mount point of a mount that was down."""

from collections.abc import Sequence

from fence_db.connection import Database

_NEWEST = """
    select storage_path from (
        select storage_path from public.artifacts order by uploaded_at desc limit 10000
    ) newest
    where storage_path ^@ any(%s::text[]) limit 200
"""
_ADD = "insert into deletion_cutover.buried_files select unnest(%s::text[]) on conflict do nothing"
_NOTED = """
    set local search_path = deletion_cutover, public;
    select path from buried_files where exists (select from claims_on(file_key(path))) limit 200
"""
_FORGET = "delete from deletion_cutover.buried_files where coalesce(path = any(%s::text[]), true)"


def newest_uploads(db: Database, prefixes: Sequence[str]) -> list[str]:
    return [path for (path,) in db.run(_NEWEST, [prefixes])]


def add(db: Database, paths: Sequence[str]) -> None:
    db.run(_ADD, [paths])


def noted(db: Database) -> list[str]:
    return [path for (path,) in db.run(_NOTED)]


def forget(db: Database, paths: Sequence[str] | None = None) -> None:
    """With no paths, all of them."""
    db.run(_FORGET, [paths])
