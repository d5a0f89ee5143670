"""What must be true before a worker claims a job, and the same checks ahead of a cutover."""

import os
import threading
from collections.abc import Iterator

from fence_db.connection import Database
from fence_db.errors import DatabaseError
from fence_db.facts import DatabaseFacts, Problem
from fence_db.observe.state import observe_schema
from fence_db.protocol import volumes
from unlink_worker import marker, settings
from unlink_worker.errors import WorkerError
from unlink_worker.storage import MARKER, Storage


class Readiness:
    def __init__(self, storage: Storage) -> None:
        self.ready = False
        self._storage = storage
        self._lock = threading.Lock()
        self._verified = False
        self._volume: str | None = None

    def volume(self, db: Database) -> str | None:
        """Checked before each batch. None while there is no file to know the volume by."""
        with self._lock:
            try:
                if not self._verified:
                    require_0104(db)
                    self._verified = True
                if self._storage.was_replaced():
                    raise WorkerError("RootReplaced", "the storage root was moved or remounted")
                if not self._volume or marker.read(self._storage) != self._volume:
                    self._volume = marker.recognise(db, self._storage)
            except WorkerError:
                self.ready = False
                raise
            self.ready = True
            return self._volume

    def forget_volume(self) -> None:
        self._volume = None


def require_0104(db: Database) -> None:
    if _schema(db).stage != "gated":
        raise WorkerError("NotMigrated", "0104 is not applied; finish the cutover first")


def preflight() -> list[Problem]:
    try:
        settings.Settings.from_environment()
        storage = Storage(settings.storage_root())
        with Database.from_environment("unlink-worker") as db:
            return list(_problems(db, storage))
    except (DatabaseError, WorkerError) as error:
        return [Problem(error.reason, str(error))]


def _schema(db: Database) -> DatabaseFacts:
    facts = observe_schema(db, newer_is_fine=True)
    for problem in facts.problems:
        # Drift pauses deletion in the database, and a worker must be there to report that.
        if problem.reason != "SchemaDrift":
            raise WorkerError(problem.reason, problem.message)
    if facts.outdated:
        raise WorkerError(
            "SchemaOutdated",
            "this release has later migrations; upgrade the operator, or run `fence-db prepare`",
        )
    return facts


def _problems(db: Database, storage: Storage) -> Iterator[Problem]:
    if _schema(db).stage not in ("prepared", "gated"):
        raise WorkerError("NotPrepared", "the database is not prepared; run `fence-db prepare`")
    if lacking := volumes.lacking_privileges(db):
        raise WorkerError(
            "MissingGrant", f"the login lacks {', '.join(lacking[:3])}; see `fence-db roles`"
        )
    try:
        marker.recognise(db, storage, write=False)
    except WorkerError as error:
        yield Problem(error.reason, str(error))
    if not all(map(storage.may_erase, [MARKER, *volumes.sample_paths(db)])):
        yield Problem(
            "VolumeNotWritable",
            f"uid {os.geteuid()} may not erase files on the volume; mount it writable, "
            "and run as the files' owner",
        )
