"""What is at a file's path, with no symlink followed."""

import errno
import os
import posixpath
import stat
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from itertools import accumulate
from typing import Literal

from fence_db.observe.files import File
from unlink_worker import aside
from unlink_worker.obstacles import entry
from unlink_worker.relay import Relay, require_few_hung
from unlink_worker.storage import HOPELESS, READ, Storage, digest

Sight = Literal["present", "absent", "symlink", "wrong_digest", "unreadable"]

# A look that takes longer counts as unreadable. A file can have 2 GiB.
_PATIENCE, _PATIENCE_WITH_DIGESTS = 60, 1800
_MOST_THREADS = 32


class Looker:
    def __init__(self, storage: Storage, *, digests: bool) -> None:
        self._root, self._digests = storage.root, digests
        self._relay = Relay(_PATIENCE_WITH_DIGESTS if digests else _PATIENCE, _MOST_THREADS)

    def look_at(self, files: Iterable[File]) -> list[tuple[File, Sight]]:
        return [
            (file, "unreadable" if isinstance(sight, Future) else sight)
            for file, sight in self._relay.run(self._look, zip(files))
        ]

    def _look(self, file: File) -> Sight:
        require_few_hung()
        if posixpath.normpath(file.path).partition("/")[0] in ("", ".."):
            return "absent"
        *parents, name = file.path.encode().split(b"/")
        directory = b""
        try:
            for directory in accumulate(parents, lambda above, below: above + b"/" + below):
                if stat.S_ISLNK(os.lstat(directory.rstrip(b"/"), dir_fd=self._root).st_mode):
                    return "symlink"
            return aside.under_either_name(partial(self._look_in, directory, file), name)[1]
        except OSError as error:
            return "absent" if error.errno in {errno.ENOENT, *HOPELESS} else "unreadable"

    def _look_in(self, directory: bytes, file: File, name: bytes) -> Sight:
        found = entry(self._root, path := posixpath.join(directory, name))
        if stat.S_ISLNK(found.mode):
            return "symlink"
        if not stat.S_ISREG(found.mode):
            return "absent"
        if not self._digests or file.role == "erased":
            return "present"
        # As for a worker, the size says all about an empty file.
        is_same = found.size == file.bytes and (not found.size or self._has_content(path, file))
        return "present" if is_same else "wrong_digest"

    def _has_content(self, path: bytes, file: File) -> bool:
        opened = os.open(path, READ, dir_fd=self._root)
        try:
            # One byte more, so that a file which has grown since its size was read differs too.
            return digest(opened, file.bytes + 1) == file.sha256
        finally:
            os.close(opened)
