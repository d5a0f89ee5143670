"""The volume and the database vouch for each other, by a count that workers advance in both.

The database's is advanced first. So a database behind its volume went back in time, and may have
lost a hold. A volume behind what it is known to have stored is an old copy.

On the volume the count is the name of an empty file. A rename is atomic, fails if another worker
was first, and needs no free space. So the count never goes back, and no lock is needed.
"""

import errno
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fence_db.connection import Database
from fence_db.protocol import pauses, volumes, witness
from unlink_worker import marker
from unlink_worker.errors import WorkerError
from unlink_worker.obstacles import Obstacles, entry
from unlink_worker.storage import WITNESS, Storage, error_name, sync

# Erasures alone advance the count at most this often. A new hold does at once.
_SECONDS_BETWEEN = 1.0


class Witness:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._lock = threading.Lock()
        self._due_at = 0.0
        self._erased = False

    def note_erasure(self) -> None:
        self._erased = True

    def hurry(self) -> None:
        """Something besides erasing has happened, so compare before the next batch."""
        self._due_at = 0.0

    def compare(self, db: Database, *, confirm: bool = True) -> None:
        """A volume that is being refused is not confirmed, or the real one would look old."""
        with self._lock:
            if time.monotonic() < self._due_at:
                return
            self._due_at = time.monotonic() + _SECONDS_BETWEEN
            erased, self._erased = self._erased, False
            try:
                self._compare(db, erased, confirm)
            except Exception:
                self._erased |= erased
                self.hurry()
                raise

    def compare_now(self, db: Database, *, confirm: bool = True) -> None:
        self.hurry()
        self.compare(db, confirm=confirm)

    def _compare(self, db: Database, erased: bool, confirm: bool) -> None:
        pauses.record_refusals(db)
        volume = marker.read(self._storage)
        if not volume or volume != volumes.known_volume(db):
            # No batch can begin on this root, so none may go by a comparison that was not made.
            self.hurry()
            return
        seen = require_latest(db, self._storage, volume)
        self._storage.mounts, highest = volumes.mounts(db), seen
        with suppress(WorkerError):
            highest = read_highest(self._storage)
        if (count := witness.advance(db, highest, erased=erased)) > seen:
            _store(self._storage, count)
            if confirm:
                witness.confirm(db, volume, count)
        if (stored := _store_on_mounts(self._storage, count)) and confirm:
            volumes.confirm_mounts(db, stored)


def read_highest(storage: Storage) -> int:
    """A restore may have taken the root back with the database, and left a mount below it."""
    counts = [read(storage)]
    for mount in storage.mounts:
        with storage.below(mount) as below:
            counts.append(read(below))
    return max(counts)


def read(storage: Storage) -> int:
    with suppress(FileNotFoundError), _folder(storage, "read") as folder:
        return max(_counts(folder), default=0)
    return 0


def require_latest(db: Database, storage: Storage, volume: str) -> int:
    """The volume's count. It is read last, since it may advance between the two."""
    confirmed = witness.confirmed(db, volume)
    if (seen := read(storage)) < confirmed:
        raise WorkerError(
            "StaleVolume",
            f"the root is an older copy of the volume, or lacks its {WITNESS}; check the mount. "
            "If this copy is the one in use, run `unlink-worker storage adopt --replace`",
        )
    if _is_merged(storage):
        raise WorkerError(
            "StaleVolume",
            "the root was copied over an earlier copy, and so has files that were erased since. "
            "Copy it again, removing what the source lacks, as `rsync --delete` does",
        )
    return seen


def has_lost_a_mount(storage: Storage) -> bool:
    """Whether one below the root is gone, or is an old copy. Either gives false records."""
    for mount, confirmed in storage.mounts.items():
        try:
            if not entry(storage.root, mount.encode()).is_mount_point:
                return True
            with storage.below(mount) as below:
                if read(below) < confirmed or _is_merged(below):
                    return True
        except FileNotFoundError:
            return True
        except (OSError, WorkerError):
            # Its files cannot be reached either.
            continue
    return False


def _store_on_mounts(storage: Storage, count: int) -> dict[str, int]:
    stored = {}
    behind = [mount for mount, confirmed in storage.mounts.items() if confirmed < count]
    for mount in behind if behind and not has_lost_a_mount(storage) else []:
        with storage.below(mount) as below:
            if not Obstacles(below.root).is_read_only:
                _store(below, count)
                stored[mount] = count
    return stored


def keep_only_latest(storage: Storage) -> None:
    with suppress(FileNotFoundError), _folder(storage, "written") as folder:
        for count in sorted(_counts(folder))[:-1]:
            os.unlink(str(count), dir_fd=folder)


def _is_merged(storage: Storage) -> bool:
    with suppress(FileNotFoundError), _folder(storage, "read") as folder:
        # A listing can show both names of a rename, but the earlier is then gone.
        earlier = sorted(_counts(folder))[:-1]
        return any(os.access(str(count), os.F_OK, dir_fd=folder) for count in earlier)
    return False


def require_writable(storage: Storage) -> None:
    with suppress(FileNotFoundError), _folder(storage, "written") as folder:
        if Obstacles(folder).for_all:
            raise OSError(errno.EACCES, "not writable")


def probe(storage: Storage) -> None:
    """Erase a file of our own. A disk too full to make one is no reason not to erase."""
    name = f"probe-{os.getpid()}-{threading.get_ident()}"
    with _folder(storage, "used to try an unlink", create=True) as folder:
        try:
            os.close(os.open(name, os.O_CREAT | os.O_WRONLY, 0o644, dir_fd=folder))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                return
            raise
        os.unlink(name, dir_fd=folder)
        sync(folder)


def _store(storage: Storage, count: int) -> None:
    with _folder(storage, "written", create=True) as folder:
        while (latest := max(_counts(folder), default=0)) < count:
            if latest:
                with suppress(FileNotFoundError):
                    os.rename(str(latest), str(count), src_dir_fd=folder, dst_dir_fd=folder)
            else:
                os.close(os.open(str(count), os.O_CREAT | os.O_WRONLY, 0o644, dir_fd=folder))
                sync(storage.root)
                # Another worker may have made the first one too.
                keep_only_latest(storage)
        sync(folder)


def _counts(folder: int) -> list[int]:
    return [int(name) for name in os.listdir(folder) if re.fullmatch(r"[1-9][0-9]{0,17}", name)]


@contextmanager
def _folder(storage: Storage, verb: str, *, create: bool = False) -> Iterator[int]:
    try:
        if create:
            with suppress(FileExistsError):
                os.mkdir(WITNESS, dir_fd=storage.root)
        folder = os.open(WITNESS, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=storage.root)
        try:
            yield folder
        finally:
            os.close(folder)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not create:
            raise
        message = f"{WITNESS} cannot be {verb} as uid {os.geteuid()}: {error_name(error)}"
        raise WorkerError("VolumeNotWritable", message) from None
