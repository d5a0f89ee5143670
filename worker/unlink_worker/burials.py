"""Uploads that went into a bare mount point while its mount was down. Its return hides them."""

import os
from collections.abc import Iterable
from contextlib import suppress

from fence_db.connection import Database
from fence_db.protocol import burials
from fence_db.protocol.witness import ROOT
from unlink_worker.errors import WorkerError
from unlink_worker.storage import Storage


def note(db: Database, storage: Storage, parts_down: Iterable[str]) -> None:
    if prefixes := ["" if part == ROOT else f"{part}/" for part in parts_down]:
        paths = burials.newest_uploads(db, prefixes)
        if found := [path for path in paths if _is_there(storage, path)]:
            burials.add(db, found)


def require_none(db: Database, storage: Storage, *, write: bool) -> None:
    """Only while every part is mounted."""
    paths = burials.noted(db)
    found = [path for path in paths if _is_there(storage, path)]
    if found and write:
        burials.forget(db, found)
    if len(found) < len(paths):
        raise WorkerError(
            "FilesBuried",
            "a mount hides uploads that went into its mount point while it was down. Move them "
            "onto it. If they are lost, run `unlink-worker storage adopt --forget-buried`",
        )


def _is_there(storage: Storage, path: str) -> bool:
    with suppress(OSError):
        return bool(os.stat(path.encode(), dir_fd=storage.root))
    return False
