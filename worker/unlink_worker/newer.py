"""Finding uploads that lost their rows to a restore, before a later upload can hide them."""

import os
import threading
from contextlib import suppress

from fence_db.connection import Database
from fence_db.protocol import restores
from unlink_worker import witness
from unlink_worker.storage import Storage, split

_FILES_A_QUERY = 1000


class NewerFiles:
    """For one search. It does nothing unless a restore had asked for one when that began."""

    def __init__(self, db: Database, storage: Storage) -> None:
        self._db, self._storage = db, storage
        self.owed = restores.owed_search(db)
        self._since = self.owed.lost_since if self.owed else None
        self._lag = max(0, *storage.lags())
        self._lock = threading.Lock()
        self._times: dict[str, float] = {}

    def note(self, path: str, absolute: bytes) -> None:
        if not self._since or not split(path):
            return
        with suppress(FileNotFoundError):
            if (modified := os.lstat(absolute).st_mtime + self._lag) >= self._since.timestamp():
                with self._lock:
                    self._times[path] = modified
                    if len(self._times) == _FILES_A_QUERY:
                        restores.doubt_unexplained(self._db, self._times)
                        self._times = {}

    def end(self, volume: str) -> None:
        """A search of a copy, or with a mount down, has not seen the files."""
        if self.owed:
            restores.doubt_unexplained(self._db, self._times)
            witness.require_in_use(self._db, self._storage, volume)
            restores.end_search(self._db, self.owed)
