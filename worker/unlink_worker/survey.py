"""Searching the volume for symlinks, which give a file other paths, and for mounts below it."""

import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from fence_db.connection import Database
from fence_db.protocol import restores, volumes
from unlink_worker import aside, witness
from unlink_worker.breaker import Breaker
from unlink_worker.errors import WorkerError
from unlink_worker.inspection import UPLOAD_SECONDS
from unlink_worker.log import log
from unlink_worker.newer import NewerFiles
from unlink_worker.obstacles import is_mount_point
from unlink_worker.relay import Relay, spawn
from unlink_worker.returns import Returns
from unlink_worker.storage import Storage, error_name

# A survey reads every directory, so the rest after one is a multiple of what it took.
_REST_FACTOR, _SHORTEST_REST, _LONGEST_REST = 100, 60, 86400
# A worker that starts waits this long for its own survey, before it goes by an earlier one.
_PATIENCE = 2
_AT_ONCE, _MOST_THREADS = 1000, 32
_OF_THE_FILE_SYSTEM = {b"lost+found", b".snapshot", b".zfs"}


class Surveyor:
    def __init__(
        self, storage: Storage, worker: str, breaker: Breaker, on_news: Callable[[], None]
    ) -> None:
        self._worker = worker
        self._storage = storage
        self._breaker = breaker
        self._on_news = on_news
        self._lock = threading.Lock()
        self._running: Future[float] | None = None
        self._volume: str | None = None
        self._is_known = False
        self._due_at = 0.0

    @property
    def is_searching(self) -> bool:
        return self._running is not None

    def has_surveyed(self, db: Database, volume: str) -> bool:
        """Until a volume's first survey has ended, any file may have an unknown owner."""
        with self._lock:
            if volume != self._volume:
                self._is_known = volumes.is_surveyed(db, volume)
                self._volume, self._running, self._due_at = volume, None, 0
            if not self._running and (time.monotonic() >= self._due_at or restores.owed_search(db)):
                self._running = spawn(partial(self._survey, db, volume))
                if not self._due_at and wait([self._running], _PATIENCE).not_done:
                    log("surveying", erasing_meanwhile=self._is_known)
            if (ended := self._running) and ended.done():
                self._running, self._due_at = None, time.monotonic() + 1
                try:
                    self._due_at += ended.result()
                except WorkerError as error:
                    if not self._is_known or restores.owed_search(db):
                        raise
                    log("survey_failed", "warning", message=str(error))
                    self._due_at += _SHORTEST_REST
                self._on_news()
            if not self._is_known and volumes.is_surveyed(db, volume):
                self._on_news()
                self._is_known = True
            return self._is_known

    def _survey(self, lanes_db: Database, volume: str) -> float:
        """Returns how long to rest."""
        began = time.monotonic()
        with Database.like(lanes_db) as db, self._breaker.watching() as note_progress:
            returns = Returns(db, self._storage, self._worker)
            if (newer := NewerFiles(db, self._storage)).owed:
                witness.require_in_use(db, self._storage, volume)
            is_routine = self._is_known and not newer.owed
            search = Search(self._storage, newer, is_routine, returns.note, note_progress)
            search.run(db, volume, "seen")
            newer.end(volume)
            returns.check()
        rest = max(_REST_FACTOR * (time.monotonic() - began), _SHORTEST_REST)
        return min(rest, UPLOAD_SECONDS if returns.is_undecided else _LONGEST_REST)


@dataclass
class Search:
    storage: Storage
    newer: NewerFiles
    skips_unreadable: bool
    on_file: Callable[[str], None] = lambda _: None
    on_progress: Callable[[], None] = lambda: None

    def run(self, db: Database, volume: str, mounts_are: volumes.Mounts) -> None:
        self._root = os.path.realpath(os.fsencode(self.storage.path))
        self._links: dict[str, str] = {}
        self._mounts: list[str] = []
        self._unlisted = [self._root]
        relay = Relay(math.inf, _MOST_THREADS)
        try:
            while self._unlisted:
                # The deepest first, so that few are kept in memory.
                some, self._unlisted[-_AT_ONCE:] = self._unlisted[-_AT_ONCE:], []
                relay.run(self._list, zip(some))
        except OSError as error:
            message = f"uid {os.geteuid()} cannot search the volume for symlinks: "
            message += error_name(error)
            if isinstance(error, PermissionError):
                message += ". If no artifact lies where it may not look, run `unlink-worker "
                message += "storage adopt --skip-unreadable`"
            raise WorkerError("VolumeUnreadable", message) from None
        volumes.record_survey(db, volume, self._links, self._mounts, mounts_are)

    def _list(self, directory: bytes) -> None:
        skipped = [OSError] if self.skips_unreadable else [FileNotFoundError, NotADirectoryError]
        with suppress(*skipped):
            if directory != self._root and is_mount_point(self.storage.root, directory):
                self._mounts.append(self._path(directory))
            with os.scandir(directory) as entries:
                for found in entries:
                    self.on_progress()
                    # The database can name no path that is not UTF-8.
                    with suppress(UnicodeDecodeError):
                        self._note(found, self._path(found.path))

    def _note(self, found: os.DirEntry[bytes], path: str) -> None:
        if found.is_symlink():
            if (target := _target(self._root, found.path)) is not None:
                self._links[path] = target.decode()
            self._note_files_behind(found.path)
        elif not found.is_dir():
            self._note_file(found.path)
        elif found.name not in _OF_THE_FILE_SYSTEM:
            self._unlisted.append(found.path)

    def _note_files_behind(self, link: bytes) -> None:
        """A directory may have moved to another disk, and left this in its place."""
        for parent, _, names in os.walk(link):
            self.on_progress()
            for name in names:
                with suppress(UnicodeDecodeError):
                    self._note_file(os.path.join(parent, name))

    def _note_file(self, absolute: bytes) -> None:
        """A backup may have caught it aside."""
        path = self._path(absolute.replace(b"/" + aside.PREFIX, b"/"))
        self.newer.note(path, absolute)
        self.on_file(path)

    def _path(self, absolute: bytes) -> str:
        return absolute.removeprefix(self._root).lstrip(b"/").decode()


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
