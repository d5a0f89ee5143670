"""When each file was unlinked, as the kernel tells it.

A second link keeps the inode, whose change time is never later than the unlink. The moment at
which inotify's event is read is never earlier.
"""

import ctypes
import os
import select
import struct
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from tests.db.harness.site import ASIDE

_IN_DELETE, _IN_Q_OVERFLOW = 0x200, 0x4000
_EVENT = struct.Struct("iIII")
_libc = ctypes.CDLL(None, use_errno=True)


class Moment(NamedTuple):
    earliest: float
    latest: float


class Witness:
    def __init__(self, root, links):
        self._root, self._links = root, links
        self._inotify = _checked(_libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK))
        self._directories, self._noticed, self._paths = {}, {}, []
        self._closing, self._overflowed, self._reading = False, False, threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def watch(self, paths):
        for directory in {os.path.dirname(path) for path in paths}:
            name = os.fsencode(self._root / directory)
            watch = _checked(_libc.inotify_add_watch(self._inotify, name, _IN_DELETE))
            self._directories[watch] = directory
        for path in paths:
            os.link(self._root / path, self._link(len(self._paths)))
            self._paths.append(path)

    def catch_up(self):
        """Every unlink so far is then known to be earlier than whatever the caller does next."""
        with self._reading, suppress(BlockingIOError):
            while True:
                self._note(os.read(self._inotify, 1 << 16), time.time())

    def close(self):
        self._closing = True
        self._reader.join()
        os.close(self._inotify)

    def testify(self):
        """For each path, when it was unlinked, or None if it is still there."""
        self.catch_up()
        assert not self._overflowed, "inotify dropped events"
        unlinks = {}
        for number, path in enumerate(self._paths):
            inode = os.stat(self._link(number))
            gone = inode.st_nlink == 1
            assert gone or os.path.exists(self._root / path), "a kept file is not at its path"
            unlinks[path] = Moment(inode.st_ctime, self._noticed[path]) if gone else None
        return unlinks

    def _link(self, number):
        return os.path.join(self._links, str(number))

    def _read(self):
        while not self._closing:
            if select.select([self._inotify], [], [], 0.1)[0]:
                self.catch_up()

    def _note(self, events, now):
        offset = 0
        while offset < len(events):
            watch, mask, _, length = _EVENT.unpack_from(events, offset)
            offset += _EVENT.size + length
            self._overflowed |= bool(mask & _IN_Q_OVERFLOW)
            if mask & _IN_DELETE:
                name = events[offset - length : offset].rstrip(b"\0").decode().removeprefix(ASIDE)
                self._noticed[f"{self._directories[watch]}/{name}"] = now


def _checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "inotify")
    return result
