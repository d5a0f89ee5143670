"""Is the file at a job's path the job's own? Asked before the fence, so that no hold waits."""

import errno
import hashlib
import os
import stat
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from fence_db.protocol.batches import Finding, Job
from unlink_worker.obstacles import Entry, entry
from unlink_worker.relay import Relay
from unlink_worker.storage import HOPELESS, Directory, Storage

# Together they stay inside a lease.
_SECONDS, _LOOK_PATIENCE, _READ_PATIENCE = 10.0, 3.0, 80.0
# How long after its file an upload's row may come.
_UPLOAD_SECONDS = 900
# This many absent files, with none between them that is there, are a run even in full directories.
_RUN = 8


@dataclass
class Inspection:
    """Keyed by job id. A job in neither has a path that may not be erased."""

    own_files: dict[str, Entry] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    postponed: set[str] = field(default_factory=set)


class _OutOfTime:
    pass


_Seen = Entry | Finding | _OutOfTime | None


class Inspector:
    def __init__(self, storage: Storage, relay: Relay) -> None:
        self._storage = storage
        self._relay = relay
        # The last of the absent files since one was there.
        self._absent: deque[str] = deque(maxlen=_RUN)

    def inspect(self, jobs: Sequence[Job]) -> Inspection:
        inspection = Inspection()
        seen = self._see(jobs)
        for job, found in seen.items():
            if isinstance(found, Entry):
                inspection.own_files[job.id] = found
            elif isinstance(found, Future):
                inspection.findings[job.id] = "file_unreachable"
            elif isinstance(found, _OutOfTime):
                inspection.postponed.add(job.id)
            elif found:
                inspection.findings[job.id] = found
        for job_id in self._in_a_run(seen, inspection):
            inspection.findings[job_id] = "absent_with_directory"
        return inspection

    def _see(self, jobs: Sequence[Job]) -> dict[Job, _Seen | Future[_Seen]]:
        places = {job: place for job, place in self._storage.places(jobs) if place}
        deadline = time.monotonic() + _SECONDS
        looks = [partial(_look, *place, deadline) for place in places.values()]
        seen = dict(zip(places, self._relay.run(looks, _LOOK_PATIENCE), strict=True))

        # No time can stand in for the digest, since renaming a directory changes no file's.
        deadline = time.monotonic() + _SECONDS
        present = {
            job: partial(_compare, self._storage, job, *places[job], file, deadline)
            for job, file in seen.items()
            if isinstance(file, Entry)
        }
        compared = self._relay.run(list(present.values()), _READ_PATIENCE)
        return seen | dict(zip(present, compared, strict=True))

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


def _look(directory: Directory, name: bytes, deadline: float) -> _Seen:
    if time.monotonic() > deadline:
        return _OutOfTime()
    try:
        with directory.opened() as descriptor:
            if directory.obstacles.is_read_only:
                return "file_unreachable"
            file = entry(descriptor, name)
    except FileNotFoundError:
        return "absent" if directory.has_entries() else "absent_with_directory"
    except OSError as error:
        return None if error.errno in HOPELESS else "file_unreachable"
    if stat.S_ISDIR(file.mode):
        return None
    # Removing a symlink would leave the content where it is.
    return file if stat.S_ISREG(file.mode) else "file_differs"


def _compare(
    storage: Storage, job: Job, directory: Directory, name: bytes, file: Entry, deadline: float
) -> _Seen:
    if file.size != job.bytes:
        return "file_differs"
    if time.monotonic() > deadline:
        return _OutOfTime()
    try:
        if file.size and _digest(directory, name) != job.sha256:
            return "file_differs"
    except OSError as error:
        return _OutOfTime() if error.errno == errno.ENOENT else "file_unreachable"
    return "file_just_written" if _may_get_a_row(file, job, storage.now()) else file


def _may_get_a_row(file: Entry, job: Job, now: float) -> bool:
    """It may be an upload of the same content. No copy can set the inode's change time back."""
    if job.trial_until is None:
        return file.changed > now - _UPLOAD_SECONDS
    return file.modified > max(now - _UPLOAD_SECONDS, job.trial_until)


def _digest(directory: Directory, name: bytes) -> str:
    with directory.opened() as descriptor:
        opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
    with open(opened, "rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
