"""A copy of the volume has the marker too, and the old files. It lacks the newest."""

import os
import time
from itertools import islice

from fence_db.connection import Database
from fence_db.protocol import volumes
from fence_db.protocol.witness import ROOT
from unlink_worker.errors import WorkerError
from unlink_worker.relay import Relay, require_few_hung
from unlink_worker.storage import Storage, split

_PATIENCE = 3
_SAMPLE = 5
# With mounts, the search goes further back, since one of them may get few of the uploads.
_DEPTH, _DEPTH_WITH_MOUNTS = 50, 100_000
_SHORTEST_REST, _REST_FACTOR = 5, 20

# Paths and sizes.
_Sample = dict[str, int]


class Uploads:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._relay = Relay(_PATIENCE, _SAMPLE)
        self._passed: set[str] = set()
        self._due_at = 0.0

    def require(self, db: Database, volume: str | None) -> None:
        if self._lacking(db, volume, volumes.absent_uploads(db)):
            raise _stale()

    def watch(self, db: Database, volume: str) -> None:
        """For a worker. The database keeps a refusal, so that time alone cannot end it."""
        began, parts = time.monotonic(), set(self._storage.parts)
        if parts == self._passed and began < self._due_at:
            return
        self._passed = set()
        noted = volumes.absent_uploads(db)
        if (lacking := self._lacking(db, volume, noted)) != noted:
            volumes.note_absent_uploads(db, lacking)
        if lacking:
            raise _stale()
        rest = max(_SHORTEST_REST, _REST_FACTOR * (time.monotonic() - began))
        self._passed, self._due_at = parts, began + rest

    def _lacking(self, db: Database, volume: str | None, noted: _Sample) -> _Sample:
        """The first sample that the volume lacks most of."""
        require_few_hung()
        for sample in [noted, *self._newest_by_part(db, volume)]:
            answers = [answer for _, answer in self._relay.run(self._has, zip(sample.items()))]
            if len(answers) > 2 and 2 * answers.count(True) < len(answers):
                return sample
        return {}

    def _newest_by_part(self, db: Database, volume: str | None) -> list[_Sample]:
        mounts = list(self._storage.parts.keys() - {ROOT})
        depth = _DEPTH_WITH_MOUNTS if mounts else _DEPTH
        return [
            {path: sizes[path] for path in islice(filter(split, sizes), _SAMPLE)}
            for sizes in volumes.newest_uploads(db, volume, mounts, depth)
        ]

    def _has(self, upload: tuple[str, int]) -> bool:
        """A copy may have an earlier file under the same name."""
        path, size = upload
        try:
            return os.stat(path.encode(), dir_fd=self._storage.root).st_size == size
        except OSError:
            return False


def _stale() -> WorkerError:
    return WorkerError(
        "StaleVolume",
        "the root lacks most of the newest artifacts, as an old copy would; check each "
        "mount. If they go elsewhere, run `unlink-worker storage adopt --no-uploads`",
    )
