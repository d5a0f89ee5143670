"""The plugin as krew installs it: one archive for every platform, and its manifest."""

import tarfile
from pathlib import Path

import yaml

from hack.cluster.shell import REPOSITORY

PROGRAM = "kubectl-cutover"


def pack(archive, wheel):
    contents = {
        PROGRAM: Path(__file__).with_name("launcher.py"),
        "requirements.txt": REPOSITORY / "requirements/runtime.txt",
        wheel.name: wheel,
    }
    with tarfile.open(archive, "w:gz") as packed:
        for name, path in contents.items():
            packed.add(path, name)


def manifest(project, homepage, uri, sha256):
    systems = {"key": "os", "operator": "In", "values": ["linux", "darwin"]}
    platform = {"selector": {"matchExpressions": [systems]}, "uri": uri, "sha256": sha256}
    spec = {
        "version": f"v{project['version']}",
        **({"homepage": homepage} if homepage else {}),
        "shortDescription": "Draft, sign and watch a DeletionCutover",
        "description": f"{project['description']}.",
        "caveats": f"Needs Python {project['requires-python']}. "
        "The first run installs its locked libraries with pip.",
        "platforms": [platform | {"bin": PROGRAM}],
    }
    head = {"apiVersion": "krew.googlecontainertools.github.com/v1alpha2", "kind": "Plugin"}
    return yaml.safe_dump(head | {"metadata": {"name": "cutover"}, "spec": spec}, sort_keys=False)
