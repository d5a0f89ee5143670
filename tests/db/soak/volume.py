"""The volume in use, and what can go wrong with the workers' view of it.

A real mount needs privileges that CI lacks. So the workers' root is a symlink, which stands for
their mount, and renames and permissions stand for its faults.
"""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

from tests.db.harness.site import WITNESS
from tests.db.soak.witness import Witness
from tests.support.slow_volume import slow_view


class Volume:
    def __init__(self, site, milliseconds):
        self._folder, self._in_use = site.folder, site.root
        self._view = site.enter_context(slow_view(site.folder, milliseconds))
        site.root = self._mount_point = site.folder / "mount"
        self.mount(self._in_use)
        (site.folder / "links").mkdir()
        self.witness = Witness(self._in_use, site.folder / "links")
        site.callback(self.witness.close)

    def store(self, files):
        for directory in self._directories(files):
            directory.mkdir(parents=True, exist_ok=True)
        for file in files:
            self.write(file)
        self.witness.watch([file.path for file in files])

    def write(self, file):
        """Dated yesterday, since a worker lets a fresh upload wait for its row."""
        (self._in_use / file.path).write_bytes(file.content)
        os.utime(self._in_use / file.path, (time.time() - 86400,) * 2)

    def has(self, file):
        return (self._in_use / file.path).exists()

    def copy(self):
        """With its marker. `cp` passes over the files that go meanwhile."""
        copy = self._folder / "copy"
        subprocess.run(["cp", "--archive", self._in_use, copy], stderr=subprocess.DEVNULL)
        return copy

    def empty_directory(self):
        (self._folder / "empty").mkdir()
        return self._folder / "empty"

    def mount(self, directory):
        link = self._folder / "next-mount"
        link.symlink_to(self._view / directory.relative_to(self._folder))
        link.replace(self._mount_point)

    @contextmanager
    def replaced_by(self, directory):
        self.mount(directory)
        yield
        self.mount(self._in_use)
        shutil.rmtree(directory)

    @contextmanager
    def without_subtree_of(self, files):
        """An empty mount point is left."""
        (subtree,) = self._directories(files)
        away = subtree.rename(self._folder / "away")
        subtree.mkdir()
        yield
        away.replace(subtree)

    @contextmanager
    def read_only(self, files):
        """Other files' directories stay writable, so that a batch under way can finish.

        Its unlink would get EACCES, which leaves a doubt that a mount's EROFS does not.
        """
        directories = [self._in_use, *self._in_use.glob(WITNESS), *self._directories(files)]
        for directory in directories:
            directory.chmod(0o555)
        try:
            yield
        finally:
            for directory in reversed(directories):
                directory.chmod(0o755)

    def _directories(self, files):
        return {self._in_use / parent for parent in {f.path.rpartition("/")[0] for f in files}}
