"""The volume's half of the witness: a count on the root, and on each mount below it.

A count is the name of an empty file, with a tag for the volume and the part that it belongs to. A
rename is atomic, fails if another worker was first, and needs no free space. So a count never goes
back, and no lock is needed.
"""

import errno
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from typing import NamedTuple

from fence_db.protocol.witness import ROOT, UNADOPTED
from unlink_worker.errors import WorkerError
from unlink_worker.obstacles import Obstacles, entry, is_mount_point
from unlink_worker.storage import WALK, WITNESS, Storage, error_name, sync


class _Count(NamedTuple):
    value: int
    tag: str

    def __str__(self) -> str:
        return f"{self.value}.{self.tag}"


def highest(storage: Storage, volume: str) -> int:
    """Raises unless every part is the one in use."""
    return max(read(storage, volume, part) for part in storage.parts)


def latest(storage: Storage, volume: str, parts: Iterable[str]) -> int:
    """Even a part that is refused can show that the database went back, and may soon be wiped."""
    values = [0]
    for part in parts:
        with suppress(WorkerError), _top(storage, part, "read") as top, _folder(top) as folder:
            values += [count.value for count in _counts(folder) if count.tag == _tag(volume, part)]
    return max(values)


def read(storage: Storage, volume: str, part: str) -> int:
    """Raises if the part is gone, misplaced or a copy. Each would give false records."""
    confirmed, counts = storage.parts.get(part, 0), []
    if confirmed == UNADOPTED:
        raise WorkerError(
            "MountUnknown",
            "a worker found a new mount below the root. If it is right, run `unlink-worker storage "
            "adopt` where it is mounted. If it was a mistake, pass --forget-mounts where it is not",
        )
    with _top(storage, part, "read") as top, suppress(FileNotFoundError), _folder(top) as folder:
        counts = _unmerged(folder, part)
    if counts and counts[-1].tag != _tag(volume, part):
        raise _stale(part, "belongs to a former volume, or at another mount point")
    if (value := counts[-1].value if counts else 0) < confirmed:
        raise _stale(part, f"is an old copy, or lacks its {WITNESS}")
    return value


def store(storage: Storage, volume: str, part: str, value: int) -> bool:
    """False on a read-only part, where no file is erased either."""
    count = _Count(value, _tag(volume, part))
    with _top(storage, part, "written") as top:
        if Obstacles(top).is_read_only:
            return False
        with _folder(top, create=True) as folder:
            if not _counts(folder):
                _touch(folder, str(count))
                with _opened(top, ".") as readable:
                    sync(readable)
                # Another worker may have made the first one too.
                _drop_earlier(folder)
            while earlier := [c for c in _counts(folder)[-1:] if c < count and c.tag == count.tag]:
                with suppress(FileNotFoundError):
                    _rename(folder, earlier[0], count)
            storage.clock_lags[part] = time.time() - entry(folder, b".").changed_ns / 1e9
            sync(folder)
    return True


def as_found(storage: Storage) -> dict[str, int]:
    """The count on each part that is mounted, whatever it belongs to."""
    found = {part: 0 for part in storage.parts if part == ROOT or _is_mounted(storage, part)}
    for part in found:
        with _top(storage, part, "read") as top, suppress(FileNotFoundError), _folder(top) as at:
            found[part] = max((count.value for count in _unmerged(at, part)), default=0)
    return found


def adopt(storage: Storage, volume: str, part: str) -> None:
    """Tags the part's count as this volume's. Every other copy of the part is then refused."""
    with _top(storage, part, "written") as top, suppress(FileNotFoundError), _folder(top) as folder:
        for count in _counts(folder):
            _rename(folder, count, count._replace(tag=_tag(volume, part)))
        sync(folder)


def require_writable(storage: Storage) -> None:
    for part in storage.parts:
        with _top(storage, part, "written") as top, ExitStack() as opened:
            obstacles = Obstacles(top)
            with suppress(FileNotFoundError):
                obstacles = Obstacles(opened.enter_context(_folder(top)))
            if obstacles.for_all and not obstacles.is_read_only:
                raise OSError(errno.EACCES, "not writable")


def probe(storage: Storage) -> None:
    """Erase a file of our own. A disk too full to make one is no reason not to erase."""
    name = f"probe-{os.getpid()}-{threading.get_ident()}"
    with _top(storage, ROOT, "used to try an unlink") as top, _folder(top, create=True) as folder:
        try:
            _touch(folder, name)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                return
            raise
        os.unlink(name, dir_fd=folder)
        sync(folder)


def _name_of(part: str) -> str:
    """Not its path, which may name a tenant."""
    return "the root" if part == ROOT else "a mount below the root"


def _unmerged(folder: int, part: str) -> list[_Count]:
    counts = _counts(folder)
    # A listing can show both names of a rename, but the earlier is then gone.
    if any(os.access(str(count), os.F_OK, dir_fd=folder) for count in counts[:-1]):
        raise WorkerError(
            "StaleVolume",
            f"{_name_of(part)} was copied over an earlier copy, and so has files that were erased "
            "since. Copy it again, removing what the source lacks, as `rsync --delete` does",
        )
    return counts


def _stale(part: str, how: str) -> WorkerError:
    return WorkerError(
        "StaleVolume",
        f"{_name_of(part)} {how}; check the mount. "
        "If this copy is the one in use, run `unlink-worker storage adopt --replace`",
    )


def _tag(volume: str, part: str) -> str:
    return sha256(f"{volume}/{part}".encode()).hexdigest()[:12]


def _counts(folder: int) -> list[_Count]:
    names = (re.fullmatch(r"([1-9][0-9]{0,17})\.([0-9a-f]{12})", n) for n in os.listdir(folder))
    return sorted(_Count(int(name[1]), name[2]) for name in names if name)


def _rename(folder: int, old: _Count, new: _Count) -> None:
    os.rename(str(old), str(new), src_dir_fd=folder, dst_dir_fd=folder)


def _touch(folder: int, name: str) -> None:
    os.close(os.open(name, os.O_CREAT | os.O_WRONLY, 0o644, dir_fd=folder))


def _drop_earlier(folder: int) -> None:
    for count in _counts(folder)[:-1]:
        with suppress(FileNotFoundError):
            os.unlink(str(count), dir_fd=folder)


@contextmanager
def _top(storage: Storage, part: str, verb: str) -> Iterator[int]:
    try:
        if part != ROOT and not _is_mounted(storage, part):
            raise WorkerError(
                "MountMissing",
                "a file system that was mounted below the root is gone. If that is as it should "
                "be, run `unlink-worker storage adopt --forget-mounts`",
            )
        with _opened(storage.root, part, os.O_PATH) as top:
            yield top
    except OSError as error:
        raise WorkerError(
            "VolumeNotWritable",
            f"{WITNESS} on {_name_of(part)} cannot be {verb} as uid {os.geteuid()}: "
            + error_name(error),
        ) from None


def _is_mounted(storage: Storage, part: str) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError):
        return is_mount_point(storage.root, part.encode())
    return False


@contextmanager
def _folder(top: int, *, create: bool = False) -> Iterator[int]:
    if create:
        with suppress(FileExistsError):
            os.mkdir(WITNESS, dir_fd=top)
            # An administrator may be making it, for workers that run as someone else.
            with suppress(OSError), _opened(top, WITNESS) as made:
                os.fchmod(made, (like := os.fstat(top)).st_mode & 0o777)
                os.fchown(made, like.st_uid, like.st_gid)
    with _opened(top, WITNESS) as folder:
        yield folder


@contextmanager
def _opened(above: int, name: str, flags: int = 0) -> Iterator[int]:
    directory = os.open(name.encode(), WALK | flags, dir_fd=above)
    try:
        yield directory
    finally:
        os.close(directory)
