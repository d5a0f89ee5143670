"""The volume's identity. On an empty or wrong mount, every file would pass for erased."""

import json
import os
from contextlib import suppress
from functools import partial
from uuid import UUID, uuid4

from fence_db.connection import Database
from fence_db.protocol import volumes
from unlink_worker.errors import WorkerError
from unlink_worker.storage import MARKER, Storage, error_name, sync
from unlink_worker.uploads import Uploads

_FORMAT = 1
_ADOPT = "check the mount; if it is right, run `unlink-worker storage adopt"


def read(storage: Storage) -> str | None:
    try:
        with open(MARKER, "rb", buffering=0, opener=partial(_open, storage)) as file:
            marker = json.loads(file.read(4096))
        if marker["format"] == _FORMAT:
            return str(UUID(marker["volume"]))
    except FileNotFoundError:
        return None
    except OSError as error:
        message = f"{MARKER} cannot be read: {error_name(error)}"
        raise WorkerError("MarkerUnreadable", message) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise WorkerError("MarkerUnreadable", f"{MARKER} is damaged or too new; {_ADOPT} --replace`")


def recognise(db: Database, storage: Storage, *, write: bool = True) -> str | None:
    """The volume's id. None while the database names no file, so that there is no way to tell."""
    if not (known := volumes.known_volume(db)):
        sample = volumes.sample_paths(db)
        found = sum(storage.look(path, any_mount=True) == "present" for path in sample)
        expected = sum(sample.values())
        convincing = found > 0 and 2 * found >= expected
        if convincing and write:
            Uploads(storage).require(db, None)
            volumes.register(db, read(storage) or _write(storage), replacing=None)
        # Another worker may have marked the volume meanwhile, and erased our sample.
        if not (known := volumes.known_volume(db)):
            if convincing or not expected:
                return None
            raise WorkerError(
                "VolumeUnrecognised",
                f"the root has {found} of {expected} files that the database names; {_ADOPT}`",
            )
    require(storage, known)
    return known


def require(storage: Storage, volume: str) -> None:
    if read(storage) != volume:
        raise WorkerError(
            "WrongVolume", f"the root lacks this database's {MARKER}; {_ADOPT} --replace`"
        )


def adopt(db: Database, storage: Storage, *, replace: bool) -> str:
    known = volumes.known_volume(db)
    if replace:
        # A fresh id, so that workers still on the former volume stop.
        with suppress(OSError):
            os.unlink(MARKER, dir_fd=storage.root)
    elif known:
        if read(storage) == known:
            return known
        raise WorkerError(
            "WrongVolume", "the database knows another volume; to move it here, pass --replace"
        )
    elif read(storage):
        raise WorkerError(
            "WrongVolume", "the root carries another database's marker; to take it, pass --replace"
        )
    volumes.register(db, volume := _write(storage), replacing=known)
    recognise(db, storage)
    return volume


def _write(storage: Storage) -> str:
    volume = str(uuid4())
    try:
        with open(MARKER, "x", opener=partial(_open, storage)) as file:
            print(json.dumps({"format": _FORMAT, "volume": volume}), file=file, flush=True)
            os.fsync(file.fileno())
        sync(storage.root)
    except FileExistsError:
        return read(storage) or _write(storage)
    except OSError as error:
        message = f"{MARKER} cannot be written as uid {os.geteuid()}: {error_name(error)}"
        raise WorkerError("VolumeNotWritable", message) from None
    return volume


def _open(storage: Storage, name: str, flags: int) -> int:
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644, dir_fd=storage.root)
