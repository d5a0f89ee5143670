"""The volume, walked by directory descriptor with no symlink followed."""

import errno
import os
import stat
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Literal

from fence_db.protocol.batches import ERASED, Attempt, Job
from unlink_worker.errors import WorkerError
from unlink_worker.obstacles import Obstacles, entry

MARKER = ".deletion-cutover-root"
WITNESS = ".deletion-cutover-witness"
_PROTECTED = {"..", MARKER, WITNESS, ".private-export-archives"}
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY
_WALK = _DIRECTORY | os.O_NOFOLLOW
# A symlink or a file in place of a parent, and a name that no file can have.
_HOPELESS = {errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG}

Sight = Literal["present", "absent", "off_limits", "unknown"]


def split(path: str) -> tuple[tuple[str, ...], str] | None:
    """The parents and the name of a file that may be erased, or None."""
    *parents, name = segments = path.split("/")
    if name in ("", ".") or not segments[0] or not _PROTECTED.isdisjoint(path.lower().split("/")):
        return None
    return tuple(parent for parent in parents if parent not in ("", ".")), name


def error_name(error: OSError) -> str:
    """Its text would name the file."""
    return errno.errorcode.get(error.errno or 0, "an I/O error")


class Storage:
    def __init__(self, root: str) -> None:
        self._path = root
        try:
            self.root = os.open(root, _DIRECTORY)
        except OSError as error:
            raise WorkerError(
                "RootUnusable",
                f"uid {os.geteuid()} cannot open ARTIFACT_STORAGE_ROOT: {error_name(error)}",
            ) from None

    def was_replaced(self) -> bool:
        try:
            return not os.path.samestat(os.stat(self._path), os.fstat(self.root))
        except OSError as error:
            return error.errno in (errno.ENOENT, errno.ESTALE)

    def erase(self, fenced: Sequence[tuple[Job, str]], deadline: float) -> list[Attempt]:
        """Try each file at most once, and start no unlink after `deadline`."""
        attempts = []
        directories = defaultdict(list)
        for job, path in fenced:
            if place := split(path):
                directories[place[0]].append((job, place[1]))
            else:
                attempts.append(Attempt(job, "rejected", "The path may not be erased."))

        with ExitStack() as closing:
            unsynced = []
            for parents, files in directories.items():
                if time.monotonic() > deadline:
                    attempts += [Attempt(job, "untried") for job, _ in files]
                    continue
                try:
                    directory = self._open(parents)
                except OSError as error:
                    attempts += [_not_attempted(job, error) for job, _ in files]
                    continue
                closing.callback(os.close, directory)
                unsynced.append((directory, _unlink_all(directory, files, deadline)))
            # After all the unlinks, so that one journal commit serves every directory.
            for directory, tried in unsynced:
                attempts += _synced(directory, tried)
        return attempts

    def look(self, path: str, *, durably: bool = False) -> Sight:
        """`durably` syncs the directory, so that an absence cannot be undone by a power cut."""
        if not (place := split(path)):
            return "off_limits"
        try:
            with ExitStack() as closing:
                directory = self._open(place[0])
                closing.callback(os.close, directory)
                if durably:
                    os.fsync(directory)
                os.lstat(place[1], dir_fd=directory)
        except OSError as error:
            if error.errno in _HOPELESS:
                return "off_limits"
            return "absent" if error.errno == errno.ENOENT else "unknown"
        return "present"

    def obstacle(self, path: str) -> str | None:
        """Why an unlink would fail. For a path that is never erased, why one in the root would."""
        parents, name = split(path) or ((), None)
        try:
            with ExitStack() as closing:
                directory = self._open(parents)
                closing.callback(os.close, directory)
                obstacles = Obstacles(directory)
                if obstacles.for_all or not name:
                    return obstacles.for_all
                return obstacles.to_unlinking(entry(directory, name))
        except OSError as error:
            return "A directory may not be read." if error.errno == errno.EACCES else None

    def _open(self, parents: Sequence[str]) -> int:
        directory = os.open(parents[0] if parents else ".", _WALK, dir_fd=self.root)
        for parent in parents[1:]:
            above = directory
            try:
                directory = os.open(parent, _WALK, dir_fd=above)
            finally:
                os.close(above)
        return directory


def _unlink_all(directory: int, files: list[tuple[Job, str]], deadline: float) -> list[Attempt]:
    try:
        obstacles = Obstacles(directory)
    except OSError as error:
        return [_not_attempted(job, error) for job, _ in files]
    return [
        _unlink(directory, job, name, obstacles)
        if time.monotonic() <= deadline
        else Attempt(job, "untried")
        for job, name in files
    ]


def _unlink(directory: int, job: Job, name: str, obstacles: Obstacles) -> Attempt:
    try:
        file = entry(directory, name)
    except OSError as error:
        return _not_attempted(job, error)
    if stat.S_ISDIR(file.mode):
        return Attempt(job, "rejected", "The path is a directory.")
    if obstacle := obstacles.to_unlinking(file):
        return Attempt(job, "retry", obstacle)
    try:
        os.unlink(name, dir_fd=directory)
    except FileNotFoundError:
        return Attempt(job, "missing")
    except OSError as error:
        return Attempt(job, "uncertain", f"The unlink failed with {error_name(error)}.")
    return Attempt(job, "deleted")


def _not_attempted(job: Job, error: OSError) -> Attempt:
    if error.errno == errno.ENOENT:
        return Attempt(job, "missing")
    message = f"The path could not be followed: {error_name(error)}."
    return Attempt(job, "rejected" if error.errno in _HOPELESS else "retry", message)


def _synced(directory: int, attempts: list[Attempt]) -> list[Attempt]:
    try:
        os.fsync(directory)
    except OSError as error:
        message = f"The directory's sync failed with {error_name(error)}."
        return [Attempt(a.job, "uncertain", message) if a.result in ERASED else a for a in attempts]
    return attempts
