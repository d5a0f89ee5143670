"""Uploads that went into a bare mount point, or onto a wrong disk. The right mount hides them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from fence_db.connection import Database
from fence_db.protocol import burials
from fence_db.protocol.witness import ROOT
from unlink_worker.errors import WorkerError
from unlink_worker.storage import MARKER, WITNESS, Storage

_MOST_FILES = 10_000


def note(db: Database, storage: Storage, wrong_parts: Iterable[str]) -> None:
    """A listing finds uploads that have no row yet, and the rows find those among many files."""
    for part in wrong_parts:
        paths = burials.newest_uploads(db, "" if part == ROOT else f"{part}/")
        paths += islice(_files_in_place_of(storage, part), _MOST_FILES)
        times = {path: _modified(storage, path) for path in paths}
        if files := {path: at for path, at in times.items() if at >= 0}:
            burials.add(db, files)


def require_none(db: Database, storage: Storage, *, write: bool) -> None:
    """Only while every part is the right one. An earlier file of the same name does not count."""
    noted = burials.noted(db)
    found = [path for path, at in noted.items() if _modified(storage, path) >= at]
    if write:
        burials.forget_found(db, found)
    if len(found) < len(noted):
        raise WorkerError(
            "FilesBuried",
            "a mount hides uploads that were written while it was down or wrong. Move them "
            "onto it. If they are lost, run `unlink-worker storage adopt --forget-buried`",
        )


def _files_in_place_of(storage: Storage, part: str) -> Iterator[str]:
    with suppress(OSError):
        for parent, directories, names, _ in os.fwalk(part.encode(), dir_fd=storage.root):
            # A copy's files are no uploads, though their times may be new.
            if MARKER.encode() in names or WITNESS.encode() in directories:
                directories.clear()
                continue
            for name in names:
                with suppress(UnicodeDecodeError):
                    yield os.path.normpath(os.path.join(parent, name)).decode()


def _modified(storage: Storage, path: str) -> int:
    """-1 if it is not there."""
    with suppress(OSError):
        return int(os.stat(path.encode(), dir_fd=storage.root).st_mtime)
    return -1
