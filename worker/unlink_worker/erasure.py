"""Unlinking fenced files. A call that hangs keeps only its own files fenced."""

import errno
import os
import stat
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from fence_db.protocol.batches import Attempt, Job
from unlink_worker import aside
from unlink_worker.inspection import Inspection
from unlink_worker.obstacles import Entry, entry, entry_if_any
from unlink_worker.relay import Relay
from unlink_worker.storage import HOPELESS, Directory, Place, Storage, error_name, put_back, sync

READ_ONLY = "The volume is read-only."
_FULL = "The volume is too full to rename the file."
# After any other error, the server may have done what was asked.
_CHANGED_NOTHING = {errno.EROFS: READ_ONLY, errno.ENOSPC: _FULL, errno.EDQUOT: _FULL}

# A hold waits for 2 s. What the unlinks leave of that must fit a few calls that hang.
_PATIENCE = 0.25


class _Step(NamedTuple):
    attempts: list[Attempt]
    # They count only once this has been synced.
    unsynced: Directory | None = None


class Eraser:
    def __init__(self, storage: Storage, most_threads: int) -> None:
        self._storage = storage
        self._unlinks, self._syncs = Relay(_PATIENCE, most_threads), Relay(_PATIENCE, most_threads)
        self._late: list[Future[_Step]] = []

    @property
    def seconds_for_each(self) -> float:
        return self._unlinks.quick

    @property
    def is_waiting(self) -> bool:
        return bool(self._late)

    def erase(self, jobs: Sequence[Job], seen: Inspection, deadline: float) -> list[Attempt]:
        """Try each file at most once, and start no unlink after `deadline`."""
        # Linux erases one file of a directory at a time.
        chains = self._storage.by_directory(jobs, most=len(jobs))
        steps = self._unlinks.run(partial(_erase, seen, deadline), chains)
        return self._conclude([step for _, step in steps])

    def collect(self) -> list[Attempt]:
        """What has become of calls that hung."""
        late, self._late = self._late, []
        return self._conclude([step.result() if step.done() else step for step in late])

    def _conclude(self, steps: Sequence[_Step | Future[_Step]]) -> list[Attempt]:
        attempts: defaultdict[Directory | None, list[Attempt]] = defaultdict(list)
        for step in steps:
            if isinstance(step, Future):
                self._late.append(step)
            else:
                attempts[step.unsynced] += step.attempts
        # After all the unlinks, so that one journal commit serves every directory.
        syncs = self._syncs.run(_sync, [[_Step(tried, at)] for at, tried in attempts.items() if at])
        return attempts[None] + (self._conclude([step for _, step in syncs]) if syncs else [])


def _erase(seen: Inspection, deadline: float, place: Place) -> _Step:
    job, directory, name = place
    if not directory:
        return _Step([Attempt(job, "rejected", "The path may not be erased.")])
    if time.monotonic() > deadline:
        return _Step([Attempt(job, "untried")])
    try:
        with directory as descriptor:
            attempt = _unlink(job, directory, descriptor, name, seen, deadline)
    except FileNotFoundError:
        # A file that went since it was seen, but not by this batch, is looked at again.
        is_known = job.id in seen.findings or name in directory.unlinked
        attempt = Attempt(job, "missing" if is_known else "untried")
    except BlockingIOError:
        attempt = Attempt(job, "untried")
    except OSError as error:
        unfollowed = f"The path could not be followed: {error_name(error)}."
        message = READ_ONLY if error.errno == errno.EROFS else unfollowed
        attempt = Attempt(job, "rejected" if error.errno in HOPELESS else "retry", message)
    is_gone = attempt.result in ("deleted", "missing") and directory.descriptor is not None
    return _Step([attempt], directory if is_gone else None)


def _unlink(
    job: Job, directory: Directory, descriptor: int, name: bytes, seen: Inspection, deadline: float
) -> Attempt:
    found, file = aside.under_either_name(partial(entry, descriptor, cached=True), name)
    if stat.S_ISDIR(file.mode):
        return Attempt(job, "rejected", "The path is a directory.")
    if not file.is_still(seen.own_files.get(job.id)):
        return Attempt(job, "untried")
    if obstacle := directory.obstacles.to_unlinking(file):
        return Attempt(job, "retry", READ_ONLY if directory.obstacles.is_read_only else obstacle)
    try:
        if _unlink_aside(descriptor, name, found, file, deadline):
            directory.unlinked.add(name)
            return Attempt(job, "deleted")
        put_back(descriptor, name)
        return Attempt(job, "untried")
    except OSError as error:
        return _after_error(job, descriptor, name, error)


def _unlink_aside(descriptor: int, name: bytes, found: bytes, file: Entry, deadline: float) -> bool:
    if found == name:
        aside.move(descriptor, name, file)
    # The time is checked again, since the calls so far may have hung.
    if not entry(descriptor, aside.name_of(name)).is_renamed(file) or time.monotonic() > deadline:
        return False
    os.unlink(aside.name_of(name), dir_fd=descriptor)
    return True


def _after_error(job: Job, descriptor: int, name: bytes, error: OSError) -> Attempt:
    with suppress(OSError):
        _put_back_once_writable(descriptor, name)
        is_there = entry_if_any(descriptor, name)
        if error.errno == errno.ENOENT:
            return Attempt(job, "untried" if is_there else "missing")
        if is_there and error.errno in _CHANGED_NOTHING:
            return Attempt(job, "retry", _CHANGED_NOTHING[error.errno])
    return Attempt(job, "uncertain", f"The unlink failed with {error_name(error)}.")


def _put_back_once_writable(descriptor: int, name: bytes) -> None:
    """While it waits it counts as a call that hangs, so only its own file stays fenced."""
    while True:
        try:
            return put_back(descriptor, name)
        except OSError as error:
            if error.errno != errno.EROFS:
                raise
        time.sleep(_PATIENCE)


def _sync(step: _Step) -> _Step:
    attempts, directory = step
    assert directory
    assert directory.descriptor is not None
    try:
        sync(directory.descriptor)
    except OSError as error:
        message = f"The directory's sync failed with {error_name(error)}."
        return _Step([Attempt(attempt.job, "uncertain", message) for attempt in attempts])
    return _Step(attempts)
