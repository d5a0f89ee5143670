"""The volume, walked by directory descriptor with no symlink followed."""

import errno
import hashlib
import os
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Literal

from fence_db.connection import Database
from fence_db.protocol.batches import Job
from fence_db.protocol.witness import ROOT, UNADOPTED, confirmed
from unlink_worker import aside
from unlink_worker.errors import WorkerError
from unlink_worker.obstacles import Obstacles, entry, is_mount_point, is_read_only

MARKER = ".deletion-cutover-root"
WITNESS = ".deletion-cutover-witness"
# A symlink or a file in place of a parent, and a name that no file can have.
HOPELESS = {errno.ENOTDIR, errno.ENAMETOOLONG}
# The volume's clock may be this far behind the database's.
CLOCK_SKEW = 3600
_PROTECTED = {"..", MARKER, WITNESS, ".private-export-archives"}
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY
WALK = _DIRECTORY | os.O_NOFOLLOW
# A pipe or a terminal may stand where a file is expected.
READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_CHUNK = 1 << 17

Sight = Literal["present", "absent", "no_directory", "off_limits", "unknown"]


def split(path: str) -> tuple[tuple[bytes, ...], bytes] | None:
    """The parents and the name of a file that may be erased, or None.

    In UTF-8, as the application wrote them, whatever this process's locale is.
    """
    *parents, name = segments = path.encode().split(b"/")
    is_ours = name.lower().startswith(aside.PREFIX)
    is_protected = is_ours or not _PROTECTED.isdisjoint(path.lower().split("/"))
    if name in (b"", b".") or not segments[0] or is_protected:
        return None
    return tuple(parent for parent in parents if parent not in (b"", b".")), name


def sync(directory: int) -> None:
    """Some SMB and FUSE mounts offer no sync of a directory, which is no fault."""
    try:
        os.fsync(directory)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
            raise


def digest(opened: int, most: int) -> str:
    """Of the first `most` bytes. hashlib.file_digest would spend a call on finding the end."""
    sha256 = hashlib.sha256()
    while most and (content := os.read(opened, min(most, _CHUNK))):
        sha256.update(content)
        most -= len(content)
    return sha256.hexdigest()


def put_back(directory: int, name: bytes) -> None:
    if aside.move_back(directory, name):
        sync(directory)


def error_name(error: OSError) -> str:
    """Its text would name the file."""
    return errno.errorcode.get(error.errno or 0, "an I/O error")


class Directory:
    """Opened at first use, and closed once no call needs it, however long one hangs."""

    obstacles: Obstacles

    def __init__(
        self, root: int, parents: tuple[bytes, ...], parts: Mapping[str, int] | None = None
    ) -> None:
        """With `parts`, the way to it may cross no other mount point, and no read-only one."""
        self.descriptor: int | None = None
        self.unlinked: set[bytes] = set()
        self._root, self._parents, self._parts = root, parents, parts
        self._in_use = False

    def __enter__(self) -> int:
        """Raises BlockingIOError while an earlier call hangs, since the next would wait for it."""
        if self._in_use:
            raise BlockingIOError(errno.EAGAIN, "an earlier call hangs")
        self._in_use = True
        try:
            if self.descriptor is None:
                weakref.finalize(self, os.close, descriptor := self._walk())
                self.obstacles, self.descriptor = Obstacles(descriptor), descriptor
        except OSError:
            self._in_use = False
            raise
        return self.descriptor

    def __exit__(self, *_: object) -> None:
        self._in_use = False

    def has_entries(self) -> bool:
        try:
            with self as descriptor, os.scandir(descriptor) as entries:
                return any(entries)
        except OSError:
            return False

    def _walk(self) -> int:
        directory = self._root
        for depth, parent in enumerate(self._parents or (b".",), 1):
            # Unlike opening for reading, O_PATH asks nothing of a network volume's server.
            above, flags = directory, WALK | os.O_PATH if depth < len(self._parents) else WALK
            try:
                if self._parts is not None and self._parents and is_mount_point(above, parent):
                    self._require_part(self._parts, b"/".join(self._parents[:depth]))
                directory = os.open(parent, flags, dir_fd=above)
            finally:
                if depth > 1:
                    os.close(above)
        return directory

    def _require_part(self, parts: Mapping[str, int], path: bytes) -> None:
        """A mount that nobody has adopted, or that can store no count, may be an empty disk."""
        if parts.get(path.decode(), UNADOPTED) == UNADOPTED:
            raise OSError(errno.EXDEV, "an unknown mount")
        if is_read_only(self._root, path):
            raise OSError(errno.EROFS, "a read-only mount")


# A job's file has no directory if its path may not be erased.
Place = tuple[Job, Directory | None, bytes]


class Storage:
    def __init__(self, root: str) -> None:
        self.path = root
        self.parts = {ROOT: 0}
        # By how many seconds each part's clock was last seen to be behind ours.
        self.clock_lags = {ROOT: 0.0}
        try:
            self.root = os.open(root, _DIRECTORY)
        except OSError as error:
            raise WorkerError(
                "RootUnusable",
                f"uid {os.geteuid()} cannot open ARTIFACT_STORAGE_ROOT: {error_name(error)}",
            ) from None

    def load_parts(self, db: Database) -> None:
        """Before any count is read, since it may advance between the two."""
        self.parts = confirmed(db)

    def lags(self) -> list[float]:
        """A file is judged by each of the volume's clocks, so that no new one passes for old."""
        return list(self.clock_lags.copy().values())

    def was_replaced(self) -> bool:
        try:
            return not os.path.samestat(os.stat(self.path), os.fstat(self.root))
        except OSError as error:
            return error.errno in (errno.ENOENT, errno.ESTALE)

    def require_in_place(self) -> None:
        if self.was_replaced():
            raise WorkerError("RootReplaced", "the storage root was moved or remounted")

    def by_directory(self, jobs: Iterable[Job], most: int) -> Iterator[list[Place]]:
        """Up to `most` of a directory's files together. This touches nothing yet."""
        names: defaultdict[tuple[bytes, ...] | None, list[tuple[Job, bytes]]] = defaultdict(list)
        for job in jobs:
            parents, name = split(job.path) or (None, b"")
            names[parents].append((job, name))
        for parents, its_names in names.items():
            for start in range(0, len(its_names), most):
                directory = None if parents is None else Directory(self.root, parents, self.parts)
                yield [(job, directory, name) for job, name in its_names[start : start + most]]

    def look(self, path: str, *, fenced_at: float | None = None, any_mount: bool = False) -> Sight:
        """For a fence's file, the directory is synced, so that no power cut undoes an absence."""
        if not (place := split(path)):
            return "off_limits"
        directory = Directory(self.root, place[0], None if any_mount else self.parts)
        try:
            with directory as descriptor:
                if fenced_at:
                    sync(descriptor)
                aside.under_either_name(partial(entry, descriptor), place[1])
        except FileNotFoundError:
            if directory.descriptor is None:
                return "no_directory"
            # An empty one that no unlink has touched since is a bare mount point.
            is_idle = fenced_at and os.fstat(directory.descriptor).st_mtime < fenced_at - CLOCK_SKEW
            return "no_directory" if is_idle and not directory.has_entries() else "absent"
        except OSError as error:
            return "off_limits" if error.errno in HOPELESS else "unknown"
        return "present"

    def put_back(self, path: str) -> None:
        """Gives the file its own name again, if a worker left it aside."""
        if place := split(path):
            with Directory(self.root, place[0], self.parts) as descriptor:
                put_back(descriptor, place[1])

    def obstacle(self, path: str) -> str | None:
        """Why an unlink would fail. For a path that is never erased, why one in the root would."""
        parents, name = split(path) or ((), None)
        directory = Directory(self.root, parents)
        try:
            with directory as descriptor:
                if directory.obstacles.for_all or not name:
                    return directory.obstacles.for_all
                return directory.obstacles.to_unlinking(entry(descriptor, name))
        except OSError as error:
            return "A directory may not be read." if error.errno == errno.EACCES else None
