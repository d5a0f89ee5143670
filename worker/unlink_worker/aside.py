"""The name that a file has for the moment before its unlink.

An upload can replace a file between a look at it and its unlink, but no upload uses this name. So
a worker renames the file, looks, and only then unlinks. A crash can leave a file here, so it is
absent only if it has neither name. Only the holder of its fence may move it.
"""

import ctypes
import errno
import os
from collections.abc import Callable
from hashlib import sha256
from typing import TypeVar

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


def move(directory: int, name: bytes) -> bytes:
    """Returns the name to look at next."""
    try:
        os.rename(name, name_of(name), src_dir_fd=directory, dst_dir_fd=directory)
    except FileNotFoundError:
        # NFS also says this of a rename that it has done, if it had to ask twice.
        pass
    except OSError as error:
        # Erasing is the cure for a full disk, which takes no upload either.
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return name
        raise
    return name_of(name)


def move_back(directory: int, name: bytes) -> bool:
    """False if no file is aside, or if a later upload has the name."""
    if not os.access(name_of(name), os.F_OK, dir_fd=directory, follow_symlinks=False):
        return False
    if not _RENAMEAT2(directory, name_of(name), directory, name, _NO_REPLACE):
        return True
    if (code := ctypes.get_errno()) == errno.EEXIST:
        return False
    if code != errno.EINVAL:
        raise OSError(code, "renameat2 failed")
    # NFS lacks the flag, and says so only after the kernel has found the name free.
    os.rename(name_of(name), name, src_dir_fd=directory, dst_dir_fd=directory)
    return True
