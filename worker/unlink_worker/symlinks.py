"""Finding the volume's symlinks. A path through one can give a file another owner."""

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
from unlink_worker.relay import spawn
from unlink_worker.storage import Storage, error_name

# A survey reads every directory, so the rest after one is a multiple of what it took.
_REST_FACTOR, _SHORTEST_REST = 100, 60
# A worker that starts waits this long for its own survey, before it goes by an earlier one.
_PATIENCE = 2


class Surveyor:
    def __init__(self, storage: Storage, breaker: Breaker) -> None:
        self._storage = storage
        self._breaker = breaker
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
                    self._is_known = True
                except WorkerError as error:
                    if not self._is_known:
                        raise
                    log("survey_failed", "warning", message=str(error))
                    self._due_at += _SHORTEST_REST
            return self._is_known

    def _survey(self, lanes_db: Database, volume: str) -> float:
        began = time.monotonic()
        with Database.like(lanes_db) as db, self._breaker.watching() as note_progress:
            survey(db, self._storage, volume, note_progress)
        return time.monotonic() - began


def survey(
    db: Database, storage: Storage, volume: str, note_progress: Callable[[], None] = lambda: None
) -> None:
    root = os.path.realpath(os.fsencode(storage.path))
    links = {}
    try:
        for link in _symlinks(root, note_progress):
            # The database can name no path that is not UTF-8.
            with suppress(UnicodeDecodeError, FileNotFoundError):
                if (target := _target(root, link)) is not None:
                    links[os.path.relpath(link, root).decode()] = target.decode()
    except OSError as error:
        message = f"the volume cannot be searched for symlinks: {error_name(error)}"
        raise WorkerError("VolumeUnreadable", message) from None
    volumes.record_symlinks(db, volume, links)


def _symlinks(root: bytes, note_progress: Callable[[], None]) -> Iterator[bytes]:
    directories = [root]
    while directories:
        # Such as lost+found, which the application cannot enter either.
        with (
            suppress(PermissionError, FileNotFoundError, NotADirectoryError),
            os.scandir(directories.pop()) as entries,
        ):
            for entry in entries:
                note_progress()
                if entry.is_symlink():
                    yield entry.path
                elif entry.is_dir():
                    directories.append(entry.path)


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
