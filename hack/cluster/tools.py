"""Command-line tools for tests: the user's own where installed, otherwise fetched and cached."""

import os
import shlex
import shutil
import sys
from functools import cache
from pathlib import Path

from hack.cluster import packages
from hack.cluster.shell import CACHE, locked

BIN = CACHE / "bin"
TOOL_PATH = os.pathsep.join([str(Path(sys.executable).parent), str(BIN)])

# A tool's package on conda-forge, and its program there. The others are Debian's.
CONDA = {
    "actionlint": ("actionlint=1.7.12", "actionlint"),
    "argocd": ("argocd-cli=3.4.3", "argocd"),
    "flux": ("flux=2.8.8", "flux"),
    "helm": ("kubernetes-helm=3.19", "helm"),
    "helm3": ("kubernetes-helm=3.19", "helm"),
    "helm4": ("kubernetes-helm=4.2.0", "helm"),
    "syft": ("syft=1.44.0", "syft"),
}


@cache
def tool(name):
    """The path of a program in `CONDA` or in the tree of tools. Needs no cluster."""
    if (installed := shutil.which(name)) and Path(installed).parent != BIN:
        return Path(installed)
    if name in CONDA:
        requirement, program = CONDA[name]
        command = [packages.conda_tree(program, requirement) / "bin" / program]
        if packages.EMULATED:
            command = [*packages.LOW_ADDRESSES, *packages.emulator(packages.tools_tree()), *command]
    else:
        command = [packages.tools_tree() / "usr/bin" / name]
    if name == "prometheus-alertmanager":
        # Debian's build reads its templates from a fixed path.
        bind = 'mount --bind "$0" /usr/share && exec "$@"'
        command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            bind,
            command[0].parents[1] / "share",
            *command,
        ]
    with locked("bin"):
        return write_launcher(BIN / name, command)


def write_launcher(path, command):
    """Write a script that runs `command`, replacing any that another process may be running."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    draft.chmod(0o755)
    return draft.replace(path)
