"""Searching the volume for symlinks, which give a file other paths, and for mounts below it."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from fence_db.connection import Database
from fence_db.protocol import volumes
from unlink_worker.breaker import Breaker
from unlink_worker.errors import WorkerError
from unlink_worker.log import log
from unlink_worker.obstacles import entry
from unlink_worker.relay import spawn
from unlink_worker.storage import Storage, error_name

# A survey reads every directory, so the rest after one is a multiple of what it took.
_REST_FACTOR, _SHORTEST_REST = 100, 60
# A worker that starts waits this long for its own survey, before it goes by an earlier one.
_PATIENCE = 2
_OF_THE_FILE_SYSTEM = {b"lost+found", b".snapshot", b".zfs"}


class Surveyor:
    def __init__(self, storage: Storage, breaker: Breaker, on_news: Callable[[], None]) -> None:
        self._storage = storage
        self._breaker = breaker
        self._on_news = on_news
        self._lock = threading.Lock()
        self._running: Future[float] | None = None
        self._volume: str | None = None
        self._is_known = False
        self._due_at = 0.0

    def has_surveyed(self, db: Database, volume: str) -> bool:
        """Until a volume's first survey has ended, any file may have an unknown owner."""
        with self._lock:
            if volume != self._volume:
                self._is_known = volumes.is_surveyed(db, volume)
                self._volume, self._running, self._due_at = volume, None, 0
            if not self._running and time.monotonic() >= self._due_at:
                self._running = spawn(partial(self._survey, db, volume))
                if not self._due_at and wait([self._running], _PATIENCE).not_done:
                    log("surveying", erasing_meanwhile=self._is_known)
            if (ended := self._running) and ended.done():
                self._running, self._due_at = None, time.monotonic() + 1
                try:
                    self._due_at += max(_REST_FACTOR * ended.result(), _SHORTEST_REST)
                except WorkerError as error:
                    if not self._is_known:
                        raise
                    log("survey_failed", "warning", message=str(error))
                    self._due_at += _SHORTEST_REST
                self._on_news()
            if not self._is_known and volumes.is_surveyed(db, volume):
                self._on_news()
                self._is_known = True
            return self._is_known

    def _survey(self, lanes_db: Database, volume: str) -> float:
        began = time.monotonic()
        with Database.like(lanes_db) as db, self._breaker.watching() as note_progress:
            survey(
                db,
                self._storage,
                volume,
                skip_unreadable=self._is_known,
                note_progress=note_progress,
            )
        return time.monotonic() - began


def survey(
    db: Database,
    storage: Storage,
    volume: str,
    *,
    skip_unreadable: bool,
    mounts_are: volumes.Mounts = "seen",
    note_progress: Callable[[], None] = lambda: None,
) -> None:
    root = os.path.realpath(os.fsencode(storage.path))
    links, mounts = {}, []
    try:
        for found in _walk(root, skip_unreadable):
            note_progress()
            # The database can name no path that is not UTF-8.
            with suppress(UnicodeDecodeError, FileNotFoundError):
                if found.is_symlink() and (target := _target(root, found.path)) is not None:
                    links[os.path.relpath(found.path, root).decode()] = target.decode()
                elif _is_directory(found) and entry(storage.root, found.path).is_mount_point:
                    mounts.append(os.path.relpath(found.path, root).decode())
    except OSError as error:
        message = f"uid {os.geteuid()} cannot search the volume for symlinks: {error_name(error)}"
        if isinstance(error, PermissionError):
            message += ". If no artifact lies where it may not look, run `unlink-worker storage "
            message += "adopt --skip-unreadable`"
        raise WorkerError("VolumeUnreadable", message) from None
    volumes.record_survey(db, volume, links, mounts, mounts_are)


def _walk(root: bytes, skip_unreadable: bool) -> Iterator[os.DirEntry[bytes]]:
    directories = [root]
    skipped = (FileNotFoundError, NotADirectoryError, *[PermissionError] * skip_unreadable)
    while directories:
        with suppress(*skipped), os.scandir(directories.pop()) as entries:
            for found in entries:
                if found.name not in _OF_THE_FILE_SYSTEM:
                    yield found
                    directories += [found.path] * _is_directory(found)


def _is_directory(found: os.DirEntry[bytes]) -> bool:
    return found.is_dir(follow_symlinks=False)


def _target(root: bytes, link: bytes) -> bytes | None:
    """Where it leads, from the root. None if it leaves the volume."""
    target = os.path.realpath(link)
    if os.path.commonpath([root, target]) == root:
        return os.path.relpath(target, root)
    # The application may have the volume mounted elsewhere.
    parts = target.split(b"/")
    endings = (b"/".join(parts[start:]) for start in range(1, len(parts)))
    itself = b"." if parts[-1] == os.path.basename(root) else None
    return next((end for end in endings if end and os.path.lexists(root + b"/" + end)), itself)
