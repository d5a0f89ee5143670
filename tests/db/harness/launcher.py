"""Starts the product's commands by forking an interpreter that has done their imports.

Imports are most of a command's processor time, and the tests run thousands of commands. Each is
still a process of its own, which runs the installed script and exits as an interpreter does.
"""

import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import typer

_COMMANDS = [Path(sys.executable).with_name(name) for name in ("fence-db", "unlink-worker")]
_PACKAGES = ("fence_db", "unlink_worker")
# Any other variable, such as a locale or a preloaded library, may count only at an exec.
_VARIABLES = ("PATH", "PYTHONPATH", "DATABASE_", "ARTIFACT_", "BOARDREADYOPS_")


def can_fork(command, env):
    return (
        command[0] in _COMMANDS
        and all(name.startswith(_VARIABLES) for name in env)
        # Anything but another release, such as a sitecustomize, needs a new interpreter.
        and ("PYTHONPATH" not in env or Path(env["PYTHONPATH"], "fence_db").is_dir())
    )


class Forked:
    """As much of `subprocess.Popen` as the tests use. `stdout` and `stderr` are open files."""

    def __init__(self, command, env, stdout, stderr):
        self._command = list(map(os.fsdecode, command))
        self._returncode, self._lock = None, threading.Lock()
        self._reports, theirs = _socket_pair()
        with theirs:
            files = [file.fileno() for file in (theirs, stdout, stderr)]
            socket.send_fds(_launcher(), [json.dumps([self._command, env]).encode()], files)
        self.pid = int(self._reports.recv(16))

    def poll(self, timeout=0):
        with self._lock, suppress(BlockingIOError, TimeoutError):
            if self._returncode is None:
                self._reports.settimeout(timeout)
                self._returncode = int(self._reports.recv(16))
                self._reports.close()
        return self._returncode

    def wait(self, timeout):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self._command, timeout)
        return self._returncode

    def send_signal(self, number):
        if self._returncode is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _socket_pair():
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


@cache
def _launcher():
    """The way to it. It ends when this process does."""
    ours, theirs = _socket_pair()
    with theirs:
        command = [sys.executable, "-P", __file__]
        subprocess.Popen(command, env={}, stdin=theirs, stdout=subprocess.DEVNULL)
    return ours


def _import_the_product():
    for name in _PACKAGES:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)
    # Typer imports pydantic only when it reads its first option.
    app = typer.Typer()
    app.command()(lambda option="": None)
    app(["--option=any"], standalone_mode=False)
    # Or each command would copy every page that its garbage collector looks at.
    gc.freeze()


def _fork_for_each_request():
    """Returns only in a new process, with what that is to run."""
    with socket.socket(fileno=os.dup(0)) as requests:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while True:
            request, files, *_ = socket.recv_fds(requests, 1 << 20, 3)
            if not request:
                sys.exit()
            if is_new := os.fork() == 0:
                _fork_and_report(files[0])
                os.dup2(files[1], 1)
                os.dup2(files[2], 2)
            for file in files:
                os.close(file)
            if is_new:
                return json.loads(request)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass


def _fork_and_report(reports):
    """Returns only in the child. The parent reports its id, and then how it ended."""
    if pid := os.fork():
        with suppress(OSError):
            os.write(reports, b"%d" % pid)
            end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            sign = 1 if end.si_code == os.CLD_EXITED else -1
            os.write(reports, b"%d" % (sign * end.si_status))
            # The id stays taken until the test has heard, so no signal can reach another process.
            os.read(reports, 1)
        os.wait()
        os._exit(0)


def _run(command, env):
    os.environ.update(env)
    sys.argv = command
    if another_release := env.get("PYTHONPATH"):
        sys.path.insert(0, another_release)
        for name in [name for name in sys.modules if name.partition(".")[0] in _PACKAGES]:
            del sys.modules[name]
    runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    _import_the_product()
    _run(*_fork_for_each_request())
