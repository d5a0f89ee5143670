"""Images built from the Dockerfile, and loaded into the nodes."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from hack.cluster import packages
from hack.cluster.shell import REPOSITORY, STATE, cached, fingerprint, link_into, run, say

LOCKS = [REPOSITORY / "requirements" / name for name in ("runtime.txt", "build.txt")]
RECIPE = [REPOSITORY / "Dockerfile", *LOCKS]
OLD_WORKER = REPOSITORY / "tests/support/old_worker.py"
OLD_WORKER_DOCKERFILE = """
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY old_worker.py /
USER 1000:1000
CMD ["python", "/old_worker.py"]
"""


def of_release(cluster, image, source):
    """From another release's source tree, which must have the same locked libraries."""
    return _provide(cluster, image, partial(_build, source=source))


def old_worker(cluster):
    """Holds the old worker and its libraries, and nothing of the product."""
    image = f"kind.local/old-worker:{fingerprint(*RECIPE, OLD_WORKER)}"
    return _provide(cluster, image, _build_old_worker)


def _build(docker, image, *options, source=REPOSITORY):
    if docker.is_private:
        options += (f"--build-arg=BASE_IMAGE={_offline_base(docker)}", "--network=none")
    docker("build", "--tag", image, *options, source)


def build_archive(docker, image, archive, build=_build):
    say(f"building {image}")
    build(docker, image)
    docker("save", "--output", archive, image)
    # The layers stay in the builder's cache. Only the name would pile up.
    docker("image", "rm", "--no-prune", image)


def _provide(cluster, image, build):
    def load():
        with tempfile.NamedTemporaryFile(dir=STATE) as archive:
            build_archive(cluster.docker, image, archive.name, build)
            cluster.kind("load", "image-archive", archive.name)

    cluster.once(image, load)
    return image


def _build_old_worker(docker, image):
    base = f"{image}-dependencies"
    _build(docker, base, "--target=dependencies")
    with tempfile.TemporaryDirectory() as context:
        Path(context, "Dockerfile").write_text(OLD_WORKER_DOCKERFILE)
        Path(context, OLD_WORKER.name).write_text(OLD_WORKER.read_text())
        docker("build", "--tag", image, f"--build-arg=BASE_IMAGE={base}", context)
    docker("image", "rm", "--no-prune", base)


def _offline_base(docker):
    """Debian's Python, whose pip finds the locked wheels in the image and asks no index."""
    name = f"kind.local/python:{fingerprint(*LOCKS)}"
    if not docker.has_image(name):
        with tempfile.TemporaryDirectory(dir=STATE) as root:
            link_into(Path(root), f"{packages.python_tree()}/.")
            link_into(Path(root, "wheels"), *wheels().iterdir())
            docker.import_tree(name, root, "ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels")
    return name


def wheels():
    def download(directory):
        target = ["--only-binary=:all:", "--no-deps", f"--python-version={packages.PYTHON_VERSION}"]
        files = [f"--requirement={lock}" for lock in LOCKS]
        run(sys.executable, "-m", "pip", "download", *target, *files, "--dest", directory)

    return cached("wheels", [packages.PYTHON_VERSION, *LOCKS], download)
