"""This tree as a release, away from the checkout. The cluster's tests install only from it."""

import shutil
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hack.cluster.images import RECIPE
from hack.cluster.shell import REPOSITORY, STATE, fingerprint, locked
from hack.release import files

ADDRESS = "127.0.104.1", 8104
SOURCE = "http://{}:{}".format(*ADDRESS)


def release_for(cluster):
    """Made again only when what goes into it has changed. Its image is on the nodes."""
    inputs = [
        path
        for folder in ("operator", "sql", "worker", "manifests/chart", "hack/release")
        for path in sorted((REPOSITORY / folder).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    ]
    name = fingerprint(*RECIPE, REPOSITORY / "pyproject.toml", *map(str, inputs), *inputs)
    release = files.Release(STATE / "releases" / name, f"kind.local/{name}/{files.NAME}", SOURCE)

    def make():
        shutil.rmtree(release.folder, ignore_errors=True)
        release.make_installable(cluster.docker)
        cluster.kind("load", "image-archive", release.folder / files.IMAGE)
        (release.folder / files.IMAGE).unlink()

    cluster.once(release.image, make)
    return release


@contextmanager
def served(folder):
    """The tagged tree and a release's files, at the paths where GitHub has them."""
    with locked("source"), tempfile.TemporaryDirectory() as root:
        for section, target in ("blob", REPOSITORY), ("releases/download", folder):
            Path(root, section).mkdir(parents=True)
            Path(root, section, f"v{files.VERSION}").symlink_to(target)
        handler = partial(SimpleHTTPRequestHandler, directory=root)
        with ThreadingHTTPServer(ADDRESS, handler) as server:
            threading.Thread(target=server.serve_forever).start()
            try:
                yield
            finally:
                server.shutdown()
