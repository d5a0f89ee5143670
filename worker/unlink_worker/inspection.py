"""Is the file at a job's path the job's own? Asked before the fence, so that no hold waits."""

import errno
import os
import stat
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from fence_db.protocol.batches import Finding, Job
from unlink_worker import aside
from unlink_worker.relay import Relay
from unlink_worker.storage import HOPELESS, READ, Place, Storage, digest

# Together they stay inside a lease.
_SECONDS, _SMALL_PATIENCE, _LARGE_PATIENCE = 10.0, 3.0, 80.0
# Larger files are read one at a time, since side by side each would only take longer.
_SMALL = 1 << 17
# How long after its file an upload's row may come.
UPLOAD_SECONDS = 900
# In a trial, a file counts as made for its job until this long after it.
_TRIAL_SECONDS = 60
# This many absent files, with none between them that is there, are a run even in full directories.
_RUN = 8


@dataclass
class Inspection:
    """Keyed by job id. A job in none has a path that may not be erased."""

    own_files: dict[str, os.stat_result] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    postponed: set[str] = field(default_factory=set)


class _OutOfTime:
    pass


_Seen = os.stat_result | Finding | _OutOfTime | None


class Inspector:
    def __init__(self, storage: Storage, most_threads: int) -> None:
        self._storage = storage
        self._small, self._large = Relay(_SMALL_PATIENCE, most_threads), Relay(_LARGE_PATIENCE)
        # The last of the absent files since one was there.
        self._absent: deque[str] = deque(maxlen=_RUN)

    def inspect(self, jobs: Sequence[Job]) -> Inspection:
        inspection = Inspection()
        self._see(self._small, [job for job in jobs if job.bytes <= _SMALL], inspection)
        self._see(self._large, [job for job in jobs if job.bytes > _SMALL], inspection)
        for job_id in self._in_a_run(jobs, inspection):
            inspection.findings[job_id] = "absent_with_directory"
        return inspection

    def _see(self, relay: Relay, jobs: Sequence[Job], inspection: Inspection) -> None:
        look = partial(_look, self._storage.lags(), time.monotonic() + _SECONDS)
        # Threads may share a directory, though each then opens it.
        chains = self._storage.by_directory(jobs, most=1 + len(jobs) * 5 // (4 * relay.threads))
        for (job, _, _), found in relay.run(look, chains):
            if isinstance(found, os.stat_result):
                inspection.own_files[job.id] = found
            elif isinstance(found, Future):
                inspection.findings[job.id] = "file_unreachable"
            elif isinstance(found, _OutOfTime):
                inspection.postponed.add(job.id)
            elif found:
                inspection.findings[job.id] = found

    def _in_a_run(self, jobs: Iterable[Job], inspection: Inspection) -> set[str]:
        """A stray upload can make a bare mount point look like a directory in use."""
        doubted: set[str] = set()
        for job in jobs:
            if job.id in inspection.own_files:
                self._absent.clear()
            elif inspection.findings.get(job.id) == "absent":
                self._absent.append(job.id)
                doubted.update(self._absent if len(self._absent) == _RUN else [])
        return {job_id for job_id in doubted if inspection.findings.get(job_id) == "absent"}


def _look(lags: list[float], deadline: float, place: Place) -> _Seen:
    job, directory, name = place
    if not directory:
        return None
    if time.monotonic() > deadline:
        return _OutOfTime()
    try:
        with directory as descriptor:
            if directory.obstacles.is_read_only:
                return "file_unreachable"
            read = partial(os.open, flags=READ, dir_fd=descriptor)
            _, opened = aside.under_either_name(read, name)
        try:
            return _compare(job, opened, lags)
        finally:
            os.close(opened)
    except FileNotFoundError:
        return "absent" if directory.has_entries() else "absent_with_directory"
    except OSError as error:
        # Removing a symlink would leave the content where it is.
        if error.errno == errno.ELOOP:
            return "file_differs"
        return None if error.errno in HOPELESS else "file_unreachable"


def _compare(job: Job, opened: int, lags: list[float]) -> _Seen:
    file = os.fstat(opened)
    if stat.S_ISDIR(file.st_mode):
        return None
    if not stat.S_ISREG(file.st_mode) or file.st_size != job.bytes:
        return "file_differs"
    # No time can stand in for the digest, since renaming a directory changes no file's.
    if job.bytes and digest(opened, job.bytes) != job.sha256:
        return "file_differs"
    return _doubt(file, job, lags) or file


def _doubt(file: os.stat_result, job: Job, lags: list[float]) -> Finding | None:
    """It may be an upload of the same content, whose row is yet to come or was lost."""
    if job.in_trial and file.st_mtime <= job.queued_at + _TRIAL_SECONDS:
        return None
    # No copy can set the inode's change time back.
    written_at = (file.st_mtime if job.in_trial else file.st_ctime) + max(lags)
    if written_at > time.time() - UPLOAD_SECONDS:
        return "file_just_written"
    for since, until in job.doubted_times or ():
        if any(since <= file.st_mtime + lag <= until for lag in [0, *lags]):
            return "file_newer"
    return None
