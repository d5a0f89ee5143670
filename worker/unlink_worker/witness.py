"""The volume and the database vouch for each other, by a count that workers advance in both.

The database's is advanced first. So a database behind its volume went back in time, and may have
lost a hold. A part of the volume behind what it is known to have stored is an old copy.
"""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial

from fence_db.connection import Database
from fence_db.errors import DatabaseError
from fence_db.protocol import pauses, volumes, witness
from unlink_worker import counts, marker
from unlink_worker.breaker import Fault
from unlink_worker.errors import WorkerError
from unlink_worker.relay import spawn
from unlink_worker.sightings import Sightings
from unlink_worker.storage import Storage
from unlink_worker.uploads import Uploads

_SECONDS_BETWEEN = 1.0
# With nothing erased or held the count still advances, so that every copy soon falls behind.
_LONGEST_STANDSTILL = 60.0


def require_in_use(db: Database, storage: Storage, volume: str | None) -> None:
    """What a worker checks, for a command that must change nothing."""
    storage.load_parts(db)
    if volume:
        counts.highest(storage, volume)
    Uploads(storage).require(db, volume)


def notice_restore(db: Database, storage: Storage) -> None:
    """Before a command refuses the volume, since the mend may remove what shows the restore."""
    volume = volumes.known_volume(db)
    if volume and (count := counts.latest(storage, volume, storage.parts)):
        witness.advance(db, count, forced=False)


def doubt_if_anothers(db: Database, storage: Storage, count: int) -> bool:
    """Before the marker is replaced. Another database may have known owners that this one lacks."""
    with suppress(WorkerError):
        if volume := marker.read(storage):
            return witness.doubt_if_anothers(db, volume, count)
    return False


def accept(db: Database, storage: Storage, volume: str) -> bool:
    """A person says that the parts are right as they are. Says whether that paused deletion."""
    found = counts.as_found(storage)
    # First, since workers go on once the parts have their tags.
    has_paused = witness.accept(db, found)
    for part in found:
        counts.adopt(storage, volume, part)
    return has_paused


def stamp(db: Database, storage: Storage, volume: str) -> None:
    """Advances the count on every part that is mounted, so that each copy of it falls behind."""
    storage.load_parts(db)
    seen = {part: counts.read(storage, volume, part) for part in counts.as_found(storage)}
    count = witness.advance(db, max(seen.values()), forced=True)
    stored = [part for part in seen if counts.store(storage, volume, part, count)]
    witness.confirm(db, volume, dict.fromkeys(stored, count))


class Witness:
    def __init__(self, storage: Storage, spare_db: Database) -> None:
        self._storage, self._spare_db = storage, spare_db
        self._routine: list[Future[None]] = []
        self._uploads, self._sightings = Uploads(storage), Sightings(storage)
        self._lock = threading.Lock()
        self._due_at = self._advanced_at = -_LONGEST_STANDSTILL
        self._erased = False
        # A third witness, for a database that goes back together with its volume.
        self._remembered = 0

    def note_erasure(self) -> None:
        self._erased = True

    def hurry(self) -> None:
        """Something besides erasing has happened, so compare before the next batch."""
        self._due_at = 0.0

    def compare(self, db: Database) -> None:
        """Raises unless this is the volume in use. A routine comparison goes on beside the batch,
        since it takes many calls to the volume. If that fails, the next is no routine one.
        """
        with self._lock:
            if time.monotonic() < self._due_at:
                return
            wait(self._routine)
            is_routine, self._due_at = self._due_at > 0, time.monotonic() + _SECONDS_BETWEEN
            if is_routine:
                self._routine = [spawn(partial(self._compare_or_hurry, self._spare_db))]
            else:
                self._compare_or_hurry(db)

    def compare_now(self, db: Database) -> None:
        self.hurry()
        self.compare(db)

    def _compare_or_hurry(self, db: Database) -> None:
        erased, self._erased = self._erased, False
        try:
            self._compare(db, erased)
        except Exception:
            self._erased |= erased
            self.hurry()
            raise

    def _compare(self, db: Database, erased: bool) -> None:
        pauses.record_refusals(db)
        storage = self._storage
        if not (volume := volumes.known_volume(db)):
            # No batch can begin yet, and none may go by a comparison that was not made.
            self.hurry()
            return
        marker.require(storage, volume)

        storage.load_parts(db)
        confirmed = storage.parts
        seen: dict[str, int] = {}
        faults: list[Fault] = []
        for part in confirmed:
            with _noted_in(faults):
                seen[part] = counts.read(storage, volume, part)
        with _noted_in(faults):
            self._uploads.watch(db, volume)

        # Whatever the faults, the other parts remember a hold: a restore may be tried as the cure.
        is_idle = time.monotonic() >= self._advanced_at + _LONGEST_STANDSTILL
        forced = not faults and (erased or is_idle)
        on_refused = counts.latest(storage, volume, confirmed.keys() - seen.keys())
        highest = max([self._remembered, on_refused, *seen.values()])
        count = self._remembered = witness.advance(db, highest, forced=forced)
        for part in seen:
            with _noted_in(faults):
                if seen[part] < count and counts.store(storage, volume, part, count):
                    seen[part] = count
        if forced:
            self._advanced_at = time.monotonic()
        if faults:
            # With nothing confirmed, or the real volume would look old.
            raise faults[0]
        if seen != confirmed:
            witness.confirm(db, volume, seen)
        self._sightings.check_some(db)


@contextmanager
def _noted_in(faults: list[Fault]) -> Iterator[None]:
    try:
        yield
    except (DatabaseError, WorkerError) as fault:
        faults.append(fault)
