"""Uploads that went astray while a mount was down or wrong. The right one then hides them."""

import os
from collections.abc import Iterable
from contextlib import suppress

from fence_db.connection import Database
from fence_db.protocol import burials
from fence_db.protocol.burials import Upload
from fence_db.protocol.witness import ROOT
from unlink_worker.errors import WorkerError
from unlink_worker.storage import Storage


def note(db: Database, storage: Storage, wrong_parts: Iterable[str]) -> None:
    if prefixes := ["" if part == ROOT else f"{part}/" for part in wrong_parts]:
        seen = (_at_least(storage, upload) for upload in burials.newest_uploads(db, prefixes))
        if found := [upload for upload in seen if upload]:
            burials.add(db, found)


def require_none(db: Database, storage: Storage, *, write: bool) -> None:
    """Only while every part is the right one."""
    noted = burials.noted(db)
    found = [upload.path for upload in noted if _at_least(storage, upload)]
    if found and write:
        burials.forget(db, found)
    if len(found) < len(noted):
        raise WorkerError(
            "FilesBuried",
            "a mount hides uploads that were written while it was down or wrong. Move them "
            "onto it. If they are lost, run `unlink-worker storage adopt --forget-buried`",
        )


def _at_least(storage: Storage, upload: Upload) -> Upload | None:
    """The file at that path, unless it has another size, or is an earlier one of that name."""
    with suppress(OSError):
        file = os.stat(upload.path.encode(), dir_fd=storage.root)
        if file.st_size == upload.bytes and file.st_mtime >= upload.modified:
            return upload._replace(modified=int(file.st_mtime))
    return None
