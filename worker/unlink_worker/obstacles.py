"""What would make an unlink fail, found beforehand, since its own error cannot be trusted."""

import ctypes
import os
import re
import stat
import struct
from functools import cache
from pathlib import Path
from typing import NamedTuple

# From statx(2). Python has no wrapper, and lstat does not show a file's attributes.
_STATX = ctypes.CDLL(None, use_errno=True).statx
_FIELDS, _SIZE = struct.Struct("=8xQ4xI4xH2xQQ48xqI4xqI"), 256
# Past a network mount's cache, since another node may just have written the file.
_NO_FOLLOW_AND_NO_CACHE, _BASIC_FIELDS = 0x2100, 0x7FF
_IMMUTABLE_OR_APPEND_ONLY, _MOUNT_POINT = 0x30, 0x2000
_CAP_FOWNER = 1 << 3


class Entry(NamedTuple):
    attributes: int
    uid: int
    mode: int
    inode: int
    size: int
    changed: float
    modified: float

    @property
    def is_mount_point(self) -> bool:
        return bool(self.attributes & _MOUNT_POINT)

    def is_still(self, earlier: "Entry | None") -> bool:
        return earlier is not None and (self.inode, self.size, self.modified) == (
            earlier.inode,
            earlier.size,
            earlier.modified,
        )


def entry(directory: int, name: bytes) -> Entry:
    """Like lstat, and raises as it does."""
    answer = ctypes.create_string_buffer(_SIZE)
    if _STATX(directory, name, _NO_FOLLOW_AND_NO_CACHE, _BASIC_FIELDS, answer):
        raise OSError(ctypes.get_errno(), "statx failed")
    *fields, changed, changed_ns, modified, modified_ns = _FIELDS.unpack_from(answer)
    return Entry._make((*fields, changed + changed_ns / 1e9, modified + modified_ns / 1e9))


class Obstacles:
    """Those in one directory."""

    def __init__(self, directory: int) -> None:
        itself, uid = entry(directory, b"."), os.geteuid()
        self.for_all: str | None = None
        self.is_read_only = False
        if not os.access(".", os.W_OK | os.X_OK, dir_fd=directory, effective_ids=True):
            self.for_all = "The file's directory is not writable."
            self.is_read_only = bool(os.fstatvfs(directory).f_flag & os.ST_RDONLY)
        elif itself.attributes & _IMMUTABLE_OR_APPEND_ONLY:
            self.for_all = "The file's directory is append-only."
        is_sticky = itself.mode & stat.S_ISVTX and itself.uid != uid and not _acts_as_any_owner()
        self._required_owner = uid if is_sticky else None

    def to_unlinking(self, file: Entry) -> str | None:
        if self._required_owner not in (None, file.uid):
            return self.for_all or "The directory is sticky, and the file is another user's."
        if file.attributes & _IMMUTABLE_OR_APPEND_ONLY:
            return "The file is immutable or append-only."
        if file.is_mount_point:
            return "The file is a mount point."
        return self.for_all


@cache
def _acts_as_any_owner() -> bool:
    (capabilities,) = re.findall(rb"CapEff:\s*(\w+)", Path("/proc/self/status").read_bytes())
    return bool(int(capabilities, 16) & _CAP_FOWNER)
