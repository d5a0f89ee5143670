"""Is the file at a job's path the job's own? Asked before the fence, so that no hold waits."""

import errno
import hashlib
import os
import stat
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from fence_db.protocol.batches import Finding, Job
from unlink_worker import marker
from unlink_worker.obstacles import Entry, entry
from unlink_worker.relay import Relay
from unlink_worker.storage import HOPELESS, Directory, Storage

# Together they stay inside a lease.
_SECONDS, _LOOK_PATIENCE, _READ_PATIENCE = 20.0, 3.0, 80.0
# The volume's clock may be this far behind the database's.
_CLOCK_SKEW = 3600
# How long after its file an upload's row may come.
_UPLOAD_SECONDS = 900
# This many absent files, in a batch with none that is there, are a run even in full directories.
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


def inspect(storage: Storage, relay: Relay, jobs: Sequence[Job]) -> Inspection:
    deadline = time.monotonic() + _SECONDS
    places = {job: place for job, place in storage.places(jobs) if place}
    looks = [partial(_look, *place, deadline) for place in places.values()]
    seen = dict(zip(places, relay.run(looks, _LOOK_PATIENCE), strict=True))

    # The inode's change time cannot be set back. A file that is older than its job is the job's.
    changed = {
        job: partial(_compare, storage, job, *places[job], file, deadline)
        for job, file in seen.items()
        if isinstance(file, Entry) and file.changed > job.queued_at - _CLOCK_SKEW
    }
    seen |= zip(changed, relay.run(list(changed.values()), _READ_PATIENCE), strict=True)

    inspection = Inspection()
    for job, found in seen.items():
        if isinstance(found, Entry) and found.size == job.bytes:
            inspection.own_files[job.id] = found
        elif isinstance(found, Entry):
            inspection.findings[job.id] = "file_differs"
        elif isinstance(found, Future):
            inspection.findings[job.id] = "file_unreachable"
        elif isinstance(found, _OutOfTime):
            inspection.postponed.add(job.id)
        elif found:
            inspection.findings[job.id] = found
    absent = [job for job, found in inspection.findings.items() if found.startswith("absent")]
    if len(absent) >= _RUN and not inspection.own_files:
        inspection.findings |= dict.fromkeys(absent, "absent_with_directory")
    return inspection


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
        # The same content may have been uploaded again. A copy of the volume has a new marker too.
        if file.modified > max(job.queued_at, time.time() - _UPLOAD_SECONDS):
            return "file_just_written" if file.modified > marker.written_at(storage) + 60 else file
    except OSError as error:
        return _OutOfTime() if error.errno == errno.ENOENT else "file_unreachable"
    return file


def _digest(directory: Directory, name: bytes) -> str:
    with directory.opened() as descriptor:
        opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
    with open(opened, "rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
