"""`unlink-worker run`: lanes until a signal, then a drain that leaves no fence behind."""

import os
import random
import resource
import signal
import threading
import time
import traceback
from contextlib import suppress

from fence_db import health
from fence_db.connection import Database
from fence_db.errors import CONTENTION, DatabaseError, Refused, Unavailable
from fence_db.facts import Problem
from fence_db.observe.state import observe_schema
from fence_db.protocol.batches import Batches
from unlink_worker import environment, metrics, presence, settings
from unlink_worker.breaker import Breaker, Fault
from unlink_worker.chores import Chores
from unlink_worker.errors import WorkerError
from unlink_worker.lane import Lane
from unlink_worker.log import close_log, log
from unlink_worker.readiness import Readiness
from unlink_worker.storage import error_name
from unlink_worker.survey import Surveyor
from unlink_worker.volume_faults import VolumeFaults
from unlink_worker.witness import Witness

# Inside the 60 s grace period of the workers' pods.
_DRAIN_SECONDS = 50
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.05, 5.0
# For calls to a volume that makes them wait.
_MOST_THREADS = 512
_FATAL = {"BadDatabaseUrl", "RootReplaced"}


class Service:
    def __init__(self, *, until_empty: bool) -> None:
        self._until_empty = until_empty
        self._settings = settings.Settings.from_environment()
        self._storage = environment.storage()
        self._db = environment.database()
        self._worker = presence.announce(self._storage, self._settings.host)
        self._readiness = Readiness(self._storage)
        self._witness = Witness(self._storage, self._db)
        self._volume_faults = VolumeFaults(self._storage)
        self._breaker = Breaker()
        # A mount that a survey finds must be compared before a file on it goes.
        self._surveyor = Surveyor(self._storage, self._worker, self._breaker, self._witness.hurry)
        self._chores = Chores()
        self._outcomes = metrics.Outcomes()
        self._lanes: dict[Lane, threading.Thread] = {}
        self._stopping = threading.Event()
        self._has_passed = False
        self._failure: Exception | None = None

    def run(self) -> None:
        # A batch keeps each of its directories open until it has synced them all.
        resource.setrlimit(
            resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2
        )
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self._stopping.set())
        log("started", worker=self._worker, lanes=self._settings.lanes)
        log("listening", port=self._listen())

        self._start_lanes(self._settings.lanes)
        drained = self._supervise()
        log("stopped", drained=drained, **self._outcomes.totals())
        if not drained:
            log("fences_may_be_unresolved", "error", worker=self._worker)
            # A lane is stuck in a system call, and an orderly exit could wait for it.
            close_log()
            os._exit(1)
        if self._failure:
            raise self._failure

    def _listen(self) -> int:
        registry = metrics.registry(self._db, self._storage, self._outcomes)
        port = self._settings.health_port
        try:
            # Never dead: a kill for a stuck database or disk would strand fences.
            return health.serve(port, registry, self._why_not_ready, lambda: None).server_port
        except OSError as error:
            message = f"BOARDREADYOPS_WORKER_HEALTH_PORT {port} cannot be used: {error_name(error)}"
            raise WorkerError("BadSetting", message) from None

    def _start_lanes(self, wanted: int) -> None:
        shared = self._storage, self._readiness, self._witness, self._volume_faults
        most_threads = _MOST_THREADS // self._settings.lanes_if_slow
        while len(self._lanes) < wanted:
            batches = Batches(Database.like(self._db), self._worker)
            lane = Lane(batches, *shared, self._outcomes.count, most_threads)
            self._lanes[lane] = threading.Thread(target=self._guarded, args=[lane], daemon=True)
            self._lanes[lane].start()
            log("lane_started")

    def _why_not_ready(self) -> Problem | None:
        if fault := self._breaker.fault:
            return Problem(fault.reason, str(fault))
        starting = Problem("Starting", "the database and the volume are being checked")
        return None if self._has_passed else starting

    def _supervise(self) -> bool:
        reported, report_at, give_up_at = self._outcomes.totals(), time.monotonic(), None
        while running := [thread for thread in self._lanes.values() if thread.is_alive()]:
            running[0].join(1)
            now, totals = time.monotonic(), self._outcomes.totals()
            if totals != reported and now >= report_at:
                log("progress", **totals)
                reported, report_at = totals, now + 10
            if self._stopping.is_set():
                give_up_at = give_up_at or now + _DRAIN_SECONDS
                if now > give_up_at:
                    return False
            elif any(lane.is_volume_slow for lane in self._lanes):
                self._start_lanes(self._settings.lanes_if_slow)
        return True

    def _guarded(self, lane: Lane) -> None:
        try:
            self._drive(lane)
        except Exception as error:
            # Its text could hold a path.
            place = traceback.extract_tb(error.__traceback__)[-1]
            message = f"{type(error).__name__} in {place.name}, line {place.lineno}"
            self._fail(WorkerError("Crashed", message))
        finally:
            lane.batches.db.close()

    def _drive(self, lane: Lane) -> None:
        backoff = _FIRST_BACKOFF
        while True:
            try:
                with self._breaker.watching():
                    if self._step(lane):
                        return
                backoff = _FIRST_BACKOFF
            except (DatabaseError, WorkerError) as error:
                log("waiting", "warning", reason=error.reason, message=str(error))
                self._breaker.trip(lane, error)
                self._witness.hurry()
                if isinstance(error, Refused):
                    lane.note_refusal(error)
                if not isinstance(error, Unavailable):
                    # A worker that cannot erase must still see holds: a restore may be the cure.
                    with suppress(DatabaseError, WorkerError), self._breaker.watching():
                        self._witness.compare_now(lane.batches.db)
                if self._is_fatal(error):
                    self._fail(error)
                if self._stopping.is_set() and not lane.has_unfinished_work:
                    return
                self._rest(lane, backoff * random.uniform(0.5, 1))
                backoff = min(2 * backoff, _LONGEST_BACKOFF)

    def _step(self, lane: Lane) -> bool:
        """Says whether this lane is finished."""
        db = lane.batches.db
        lane.finish_work()
        if self._stopping.is_set():
            if not lane.has_unfinished_work:
                return self._wind_up(db)
        elif not self._breaker.stops(lane):
            volume = self._readiness.volume(db)
            is_surveyed = volume and self._surveyor.has_surveyed(db, volume)
            self._witness.compare(db)
            self._has_passed = True
            self._chores.do(db)
            was_due = volume and is_surveyed and lane.run_claim(volume)
            self._breaker.reset(lane)
            if was_due:
                return False
            if not lane.has_unfinished_work and self._emptied(lane, volume):
                return self._wind_up(db)
        hurried = self._until_empty or lane.has_unfinished_work or self._breaker.fault
        self._rest(lane, 0.1 if hurried else self._settings.poll_seconds)
        return False

    def _wind_up(self, db: Database) -> bool:
        self._witness.compare_now(db)
        self._chores.do(db, now=True)
        return True

    def _emptied(self, lane: Lane, volume: str | None) -> bool:
        if not self._until_empty:
            return False
        if not lane.batches.any_due_soon():
            return not self._surveyor.is_searching
        if not volume:
            raise WorkerError("VolumeUnrecognised", "no local file is known to tell the volume by")
        if paused := observe_schema(lane.batches.db, newer_is_fine=True).paused:
            raise WorkerError("Paused", f"deletion is paused ({paused}); see `fence-db status`")
        return False

    def _is_fatal(self, error: Fault) -> bool:
        """A service waits for things to be mended. A one-off run rides out only an outage."""
        passing = isinstance(error, Unavailable) or error.reason in CONTENTION
        begun = self._has_passed and error.reason != "ReadOnlyDatabase"
        return error.reason in _FATAL or (self._until_empty and not (passing and begun))

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self._stopping.set()

    def _rest(self, lane: Lane, seconds: float) -> None:
        if lane.has_unfinished_work:
            time.sleep(min(seconds, 1))
        else:
            self._stopping.wait(seconds)
