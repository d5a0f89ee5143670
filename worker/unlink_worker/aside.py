"""The name that a file has for the moment before its unlink.

An upload can replace a file between a look at it and its unlink, but no upload uses this name. So
a worker renames the file, looks, and only then unlinks. A crash can leave a file here, so it is
absent only if it has neither name. Only the holder of its fence may move it.
"""

import ctypes
import errno
import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import TypeVar

from unlink_worker.obstacles import Entry, entry_if_any

T = TypeVar("T")

PREFIX = b".deletion-cutover-aside."
_LONGEST_NAME = 255 - len(PREFIX)
# From rename(2). Python has no wrapper.
_RENAMEAT2, _NO_REPLACE = ctypes.CDLL(None, use_errno=True).renameat2, 1


def name_of(name: bytes) -> bytes:
    return PREFIX + (name if len(name) <= _LONGEST_NAME else sha256(name).hexdigest().encode())


def under_either_name(call: Callable[[bytes], T], name: bytes) -> tuple[bytes, T]:
    try:
        return name, call(name)
    except FileNotFoundError:
        return name_of(name), call(name_of(name))


def move(directory: int, name: bytes, file: Entry) -> None:
    if file.links > 1:
        # Between two links to one file, a rename does nothing.
        _drop_second_link(directory, name)
    # NFS also says this of a rename that it has done, if it had to ask twice.
    with suppress(FileNotFoundError):
        os.rename(name, name_of(name), src_dir_fd=directory, dst_dir_fd=directory)


def move_back(directory: int, name: bytes) -> bool:
    """Says whether a file was aside. It stays there if a later upload has the name."""
    if not entry_if_any(directory, name_of(name)):
        return False
    if _RENAMEAT2(directory, name_of(name), directory, name, _NO_REPLACE):
        # NFS lacks the flag. But a link replaces nothing either.
        if (code := ctypes.get_errno()) not in (errno.EINVAL, errno.EEXIST):
            raise OSError(code, "renameat2 failed")
        with suppress(FileExistsError):
            os.link(
                name_of(name),
                name,
                src_dir_fd=directory,
                dst_dir_fd=directory,
                follow_symlinks=False,
            )
        _drop_second_link(directory, name)
    return True


def _drop_second_link(directory: int, name: bytes) -> None:
    second = entry_if_any(directory, name_of(name))
    if second and (first := entry_if_any(directory, name)) and first.inode == second.inode:
        os.unlink(name_of(name), dir_fd=directory)
