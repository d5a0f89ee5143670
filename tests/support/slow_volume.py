"""A FUSE volume on which every request waits. It needs /dev/fuse, so `make test` has none."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from hack.cluster import packages
from hack.cluster.shell import cached, run, wait_for

_SOURCE = Path(__file__).with_suffix(".c")


@contextmanager
def slow_view(directory, milliseconds):
    """Another path to `directory`. With no delay, the directory itself."""
    if not milliseconds:
        yield directory
        return
    mount_point = Path(tempfile.mkdtemp())
    command = [_program(), directory, mount_point, str(round(1000 * milliseconds))]
    with subprocess.Popen(command) as server:
        try:
            wait_for(mount_point.is_mount, "the slow volume", timeout=10, interval=0.05)
            yield mount_point
        finally:
            server.terminate()
    mount_point.rmdir()


@cache
def _program():
    def build(directory):
        if not (shutil.which("cc") and Path("/usr/include/fuse3").exists()):
            packages.apt_install("gcc", "libc6-dev", "libfuse3-dev", "fuse3")
        directory.mkdir()
        run("cc", "-O2", "-I/usr/include/fuse3", _SOURCE, "-lfuse3", "-o", directory / "serve")

    return cached("slow-volume", [_SOURCE.read_text()], build) / "serve"
