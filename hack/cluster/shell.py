"""Commands, waiting, file locks and the download cache."""

import fcntl
import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "deletion-cutover"
STATE = CACHE / "cluster"


class SetupError(Exception):
    """The machine lacks something. The message says what to install or do."""


class CommandFailed(Exception):
    def __init__(self, result):
        self.stdout, self.stderr, self.returncode = result.stdout, result.stderr, result.returncode
        command = shlex.join(result.args)
        super().__init__(f"{command} exited {result.returncode}\n{result.stdout}{result.stderr}")


def run(*command, input=None, check=True, env=None, timeout=900, cwd=None):
    """Run a command to its end and capture its text. `env` adds to our own environment."""
    result = subprocess.run(
        [str(part) for part in command],
        input=input or "",
        capture_output=True,
        text=True,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        timeout=timeout,
        cwd=cwd,
    )
    if check and result.returncode:
        raise CommandFailed(result)
    return result


@contextmanager
def background(*command, **options):
    """A server that runs until the block ends."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def as_program(main):
    """Clean up on SIGTERM as on Ctrl-C, and report what the machine lacks without a traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except SetupError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def link_into(directory, *sources):
    """Add files and trees to a directory by hard links, replacing any of the same name."""
    directory.mkdir(parents=True, exist_ok=True)
    run("cp", "--archive", "--link", "--force", *sources, directory)


def wait_for(condition, what, timeout=180, interval=0.5):
    """The first truthy value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


def say(message):
    print(f"cluster: {message}", file=sys.stderr, flush=True)


@contextmanager
def locked(name, mode=fcntl.LOCK_EX):
    """Hold a lock across processes. The kernel frees it if the holder dies."""
    path = CACHE / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, mode)
        yield


def fingerprint(*parts):
    """A short digest of values, and of the contents of those that are files."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.read_bytes() if isinstance(part, Path) else repr(part).encode())
    return digest.hexdigest()[:12]


def cached(name, inputs, build):
    """The directory that `build` fills, built once for each value of `inputs`."""
    directory = CACHE / f"{name}-{fingerprint(*inputs)}"
    complete = directory.with_suffix(".complete")
    with locked(name):
        if not (complete.exists() and directory.exists()):
            say(f"fetching {name} into {directory}")
            if directory.exists():
                shutil.rmtree(directory)
            build(directory)
            complete.touch()
    return directory
