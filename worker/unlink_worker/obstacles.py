"""What would make an unlink fail, found beforehand, since its own error cannot be trusted."""

import ctypes
import os
import re
import stat
import struct
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self

# From statx(2). Python has no wrapper, and lstat does not show a file's attributes.
_STATX = ctypes.CDLL(None, use_errno=True).statx
_FIELDS, _Answer = struct.Struct("=8xQII4xH2xQQ48xqI4xqI"), ctypes.c_char * 256
_NO_FOLLOW, _NO_CACHE = 0x100, 0x2000
# Only those of an Entry. Asking for the access time too would cost a call to the server.
_WANTED = 0x3CF
_IMMUTABLE_OR_APPEND_ONLY, _MOUNT_POINT = 0x30, 0x2000
_CAP_FOWNER = 1 << 3


class Entry(NamedTuple):
    attributes: int
    links: int
    uid: int
    mode: int
    inode: int
    size: int
    changed_ns: int
    modified_ns: int

    @property
    def is_mount_point(self) -> bool:
        return bool(self.attributes & _MOUNT_POINT)

    def is_renamed(self, earlier: Self) -> bool:
        """A rename moves the change time."""
        same = attrgetter("inode", "size", "modified_ns")
        return bool(same(self) == same(earlier))

    def is_still(self, earlier: os.stat_result | None) -> bool:
        """The change time also moves when another hard link to the file is erased."""
        return (
            earlier is not None
            and (self.inode, self.size) == (earlier.st_ino, earlier.st_size)
            and self.modified_ns == earlier.st_mtime_ns
            and (self.changed_ns == earlier.st_ctime_ns or self.links < earlier.st_nlink)
        )


def entry(directory: int, name: bytes, *, cached: bool = False) -> Entry:
    """Like lstat, but past a network mount's cache, since another node may just have written."""
    answer, flags = _Answer(), _NO_FOLLOW if cached else _NO_FOLLOW | _NO_CACHE
    if _STATX(directory, name, flags, _WANTED, answer):
        raise OSError(ctypes.get_errno(), "statx failed")
    *fields, changed, changed_ns, modified, modified_ns = _FIELDS.unpack_from(answer)
    return Entry._make((*fields, changed * 10**9 + changed_ns, modified * 10**9 + modified_ns))


def entry_if_any(directory: int, name: bytes) -> Entry | None:
    """Unlike os.access, it takes no other error for an absence."""
    try:
        return entry(directory, name)
    except FileNotFoundError:
        return None


def is_mount_point(directory: int, name: bytes) -> bool:
    return entry(directory, name, cached=True).is_mount_point


def is_read_only(directory: int, name: bytes) -> bool:
    opened = os.open(name, os.O_PATH, dir_fd=directory)
    try:
        return bool(os.fstatvfs(opened).f_flag & os.ST_RDONLY)
    finally:
        os.close(opened)


class Obstacles:
    """Those in one directory."""

    def __init__(self, directory: int) -> None:
        itself, uid = entry(directory, b".", cached=True), os.geteuid()
        self.for_all: str | None = None
        self.is_read_only = False
        if not os.access(".", os.W_OK | os.X_OK, dir_fd=directory, effective_ids=True):
            self.for_all = "The file's directory is not writable."
            self.is_read_only = is_read_only(directory, b".")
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
