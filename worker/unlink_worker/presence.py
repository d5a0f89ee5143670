"""Proof that a worker has stopped.

A worker holds a kernel lock on the storage root for as long as its process exists, frozen or not.
Its id carries a tag for that kernel and that directory. So to a process that computes the same
tag, a free lock proves the worker gone. Any other process cannot tell.
"""

import fcntl
import os
import secrets
import struct
from hashlib import sha256
from pathlib import Path
from typing import Literal

from unlink_worker.storage import Storage

Presence = Literal["running", "stopped", "unknown"]

_FLOCK = struct.Struct("hhqqi4x")
_NO_PROOF = "untagged"


def announce(storage: Storage, host: str) -> str:
    """Take a new worker id, and hold its lock until this process ends."""
    nonce = secrets.token_hex(4)
    worker = f"{host}:{_tag(storage)}:{nonce}"
    try:
        _lock(storage, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, worker)
    except OSError:
        # This file system locks no directory, so a free lock must never count for this worker.
        return f"{host}:{_NO_PROOF}:{nonce}"
    return worker


def of(storage: Storage, worker: str) -> Presence:
    try:
        if _lock(storage, fcntl.F_OFD_GETLK, fcntl.F_WRLCK, worker) != fcntl.F_UNLCK:
            return "running"
    except OSError:
        return "unknown"
    return "stopped" if worker.split(":")[-2:-1] == [_tag(storage)] else "unknown"


def host_of(worker: str) -> str:
    return worker.rsplit(":", 2)[0] if worker.count(":") >= 2 else worker


def _tag(storage: Storage) -> str:
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    root = os.fstat(storage.root)
    return sha256(f"{boot} {root.st_dev} {root.st_ino}".encode()).hexdigest()[:12]


def _lock(storage: Storage, command: int, kind: int, worker: str) -> int:
    byte = int.from_bytes(sha256(worker.encode()).digest()[:7])
    answer = fcntl.fcntl(storage.root, command, _FLOCK.pack(kind, os.SEEK_SET, byte, 1, 0))
    return int(_FLOCK.unpack(answer)[0])
