"""Our image and the old worker's, built from the Dockerfile and loaded into the nodes.

A tag is a digest of what went in, so a change to the source is picked up and nothing else rebuilds.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from hack.cluster import packages
from hack.cluster.shell import (
    REPOSITORY,
    STATE,
    cached,
    fingerprint,
    link_into,
    locked,
    run,
    say,
)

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


def product(cluster):
    sources = [
        path
        for folder in ("operator", "sql", "worker")
        for path in sorted((REPOSITORY / folder).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    ]
    tag = fingerprint(*RECIPE, REPOSITORY / "pyproject.toml", *map(str, sources), *sources)
    return _provide(cluster, f"deletion-cutover:{tag}", _build)


def of_release(cluster, name, source):
    """From another release's source tree, which must have the same locked libraries."""
    return _provide(cluster, f"deletion-cutover:{name}", partial(_build, source=source))


def old_worker(cluster):
    """Holds the old worker and its libraries, and nothing of the product."""
    return _provide(cluster, f"old-worker:{fingerprint(*RECIPE, OLD_WORKER)}", _build_old_worker)


def _provide(cluster, name, build):
    image, loaded = f"kind.local/{name}", STATE / "images" / name
    if loaded.exists():
        return image
    with locked("images"):
        if not loaded.exists():
            say(f"building {image}")
            build(cluster, image)
            with tempfile.NamedTemporaryFile(dir=STATE) as archive:
                cluster.docker("save", "--output", archive.name, image)
                cluster.kind("load", "image-archive", archive.name)
            # The layers stay in the builder's cache. Only the name would pile up.
            cluster.docker("image", "rm", "--no-prune", image)
            loaded.parent.mkdir(exist_ok=True)
            loaded.touch()
    return image


def _build(cluster, image, *options, source=REPOSITORY):
    if cluster.route == "packages":
        options += (f"--build-arg=BASE_IMAGE={_offline_base(cluster.docker)}", "--network=none")
    cluster.docker("build", "--tag", image, *options, source)


def _build_old_worker(cluster, image):
    base = f"{image}-dependencies"
    _build(cluster, base, "--target=dependencies")
    with tempfile.TemporaryDirectory() as context:
        Path(context, "Dockerfile").write_text(OLD_WORKER_DOCKERFILE)
        Path(context, OLD_WORKER.name).write_text(OLD_WORKER.read_text())
        cluster.docker("build", "--tag", image, f"--build-arg=BASE_IMAGE={base}", context)
    cluster.docker("image", "rm", "--no-prune", base)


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
