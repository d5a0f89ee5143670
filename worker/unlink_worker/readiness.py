"""What must be true before a worker claims a job."""

import os
import threading

from fence_db.connection import Database
from fence_db.facts import DatabaseFacts, Problem
from fence_db.observe.state import observe_schema
from fence_db.protocol import rehearsal
from unlink_worker import marker, witness
from unlink_worker.errors import WorkerError
from unlink_worker.storage import Storage


class Readiness:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._lock = threading.Lock()
        self._doubts, self._doubts_cleared = 1, 0
        self._volume: str | None = None

    def volume(self, db: Database) -> str | None:
        """Checked before each batch. None while there is no file to know the volume by."""
        with self._lock:
            if (doubts := self._doubts) != self._doubts_cleared:
                self._volume = None
                require_0104(db)
                _require_none(rehearsal.rehearse(db).failures)
                self._doubts_cleared = doubts
        self._storage.require_in_place()
        if not (volume := self._volume) or marker.read(self._storage) != volume:
            with self._lock:
                volume = self._volume = marker.recognise(db, self._storage)
        if obstacle := self._storage.obstacle(""):
            _require_none([not_erasable(obstacle)])
        return volume

    def doubt(self) -> None:
        """The database refused a step. Rehearse again, to see whether it would refuse them all."""
        # With no lock: the caller has fences to settle, and must not wait for a rehearsal.
        self._doubts += 1


def require_0104(db: Database) -> None:
    if usable_schema(db).stage != "gated":
        raise WorkerError("NotMigrated", "0104 is not applied; finish the cutover first")


def require_volume_in_use(db: Database, storage: Storage) -> None:
    """Before a person's command takes an absent file for an erased one."""
    if not (volume := marker.recognise(db, storage)):
        raise WorkerError(
            "VolumeUnrecognised", "the volume has no marker; run `unlink-worker storage adopt`"
        )
    witness.require_in_use(db, storage, volume)


def usable_schema(db: Database) -> DatabaseFacts:
    facts = observe_schema(db, newer_is_fine=True)
    # Drift pauses deletion in the database, and a worker must be there to report that.
    _require_none([problem for problem in facts.problems if problem.reason != "SchemaDrift"])
    if facts.outdated:
        raise WorkerError(
            "SchemaOutdated",
            "this release has a later schema; upgrade the operator, or run `fence-db prepare`",
        )
    return facts


def _require_none(problems: list[Problem]) -> None:
    if problems:
        raise WorkerError(problems[0].reason, problems[0].message)


def not_erasable(obstacle: str) -> Problem:
    return Problem(
        "VolumeNotWritable",
        f"uid {os.geteuid()} may not erase files on the volume. {obstacle} "
        "Mount it writable, and run as the files' owner",
    )
