"""Finding files that are recorded as erased, and are there: a backup brought them back, say."""

import os
import stat
import threading
from contextlib import suppress

from fence_db.connection import Database
from fence_db.errors import DatabaseError
from fence_db.protocol import returns
from fence_db.protocol.batches import Job
from unlink_worker.errors import WorkerError
from unlink_worker.inspection import Inspection, Inspector
from unlink_worker.log import log
from unlink_worker.readiness import require_volume_in_use
from unlink_worker.storage import Storage

_PATHS_A_QUERY = 1000


class Returns:
    def __init__(self, db: Database, storage: Storage, worker: str) -> None:
        self._db, self._storage, self._worker = db, storage, worker
        self._lock = threading.Lock()
        self._paths: list[str] = []
        # Whether a file could not be judged, or not yet be told from an upload that awaits its row.
        self.is_undecided = False

    def note(self, path: str) -> None:
        with self._lock:
            self._paths.append(path)
            if len(self._paths) == _PATHS_A_QUERY:
                self.check()

    def check(self) -> None:
        paths, self._paths = self._paths, []
        try:
            erased = returns.erased_at(self._db, paths)
            while erased:
                # A file that went after the search saw it is absent by now.
                seen = Inspector(self._storage, 1).inspect(erased)
                self.is_undecided |= "file_just_written" in seen.findings.values()
                back = [job.id for job in erased if self._is_back(job, seen)]
                erased = [job for job in erased if job.id in seen.postponed]
                if back:
                    require_volume_in_use(self._db, self._storage)
                    count = returns.reopen(self._db, self._worker, back)
                    log("files_returned", "warning", jobs=count)
        except (DatabaseError, WorkerError) as error:
            log("returns_unchecked", "warning", reason=error.reason, message=str(error))
            self.is_undecided = True

    def _is_back(self, job: Job, seen: Inspection) -> bool:
        """The size must do for a file that cannot be read, or lies behind a symlink."""
        if job.id in seen.own_files:
            return True
        if job.id in seen.postponed or seen.findings.get(job.id) not in (None, "file_unreachable"):
            return False
        with suppress(OSError):
            file = os.stat(job.path.encode(), dir_fd=self._storage.root)
            return stat.S_ISREG(file.st_mode) and file.st_size == job.bytes
        return False
