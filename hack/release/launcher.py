#!/usr/bin/env python3
"""Starts `kubectl cutover` from an environment beside this file, which the first run makes.

krew only unpacks an archive, and some of the plugin's libraries are built for each platform.
"""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

HOME = Path(__file__).resolve().parent
VENV = HOME / "venv"
COMPLETE = VENV / "complete"


def install():
    print("Installing the plugin's libraries, once.", file=sys.stderr)
    pip = [VENV / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    for command in (
        [sys.executable, "-m", "venv", "--clear", VENV],
        [*pip, "--require-hashes", "--requirement", HOME / "requirements.txt"],
        [*pip, "--no-deps", *HOME.glob("*.whl")],
    ):
        # The plugin's own output may be on its way into a manifest.
        if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr):
            sys.exit("error: the plugin needs Python 3.11 or later, with venv and a package index")
    COMPLETE.touch()


if __name__ == "__main__":
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # The environment's Python is a link, which an upgrade of the system's can break.
        if not (COMPLETE.exists() and (VENV / "bin/python").exists()):
            install()
    program = VENV / "bin/kubectl-cutover"
    os.execv(program, [program, *sys.argv[1:]])
