"""The product's commands, as real processes."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from prometheus_client.parser import text_string_to_metric_families

from hack.cluster import shell
from tests.db.harness.launcher import Forked, can_fork
from tests.support.postgres_install import program

BIN = Path(sys.executable).parent
PATIENCE = int(os.environ.get("DB_TESTS_PATIENCE", "60"))


def wait_for(condition, what, interval=0.02):
    return shell.wait_for(condition, what, timeout=PATIENCE, interval=interval)


def failing_syscall(name, how, only=None, trace=os.devnull):
    """The words before a command, so that the kernel interface itself reports the fault.

    `only` limits it to calls on that directory, or that name a file so. strace counts each
    thread's calls apart, so `when=` cannot choose one call of a worker.
    """
    quiet = ["-D", "-f", "-o", trace, *(["-P", only] if only else [])]
    return [program("strace"), *quiet, "-e", f"trace={name}", "-e", f"inject={name}:{how}"]


def with_mount(source, directory, options="rw"):
    """The words before a command, so that it alone sees `source` mounted on `directory`."""
    script = f'mount --bind -o {options} "$0" "$1" && shift && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, source, directory]


def obeying_permissions():
    """The words before a command, so that file modes bind it even as root."""
    dropped = "--bounding-set=-dac_override,-dac_read_search,-fowner"
    return ["setpriv", dropped] if os.geteuid() == 0 else []


def as_root(*command):
    shell.run(*([] if os.geteuid() == 0 else ["sudo", "--non-interactive"]), *command)


class Result:
    def __init__(self, finished):
        self.status, self.stdout = finished.returncode, finished.stdout
        self.text = finished.stdout + finished.stderr

    @property
    def json(self):
        return json.loads(self.stdout)


def run(command, env, exits):
    """Run to the end. `exits` is the status that it must have, or None for any."""
    result = Result(_finish(command, env))
    assert exits in (None, result.status), f"exited {result.status}: {result.text}"
    assert "Traceback" not in result.text, result.text
    return result


def _finish(command, env):
    if not can_fork(command, env):
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        process = Forked(command, env, stdout, stderr)
        try:
            status = process.wait(PATIENCE)
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


class Process:
    """A background process that logs JSON lines."""

    def __init__(self, command, env, log):
        self.log = log
        start = Forked if can_fork(command, env) else subprocess.Popen
        with log.open("w") as output:
            self._process = start(command, env=env, stdout=output, stderr=output)
        self.pid = self._process.pid

    @property
    def running(self):
        return self._process.poll() is None

    @property
    def id(self):
        return self.wait_event("started")["worker"]

    def events(self, name):
        lines = self.log.read_text().split("\n")[:-1]
        events = (json.loads(line) for line in lines if line.startswith("{"))
        return [event for event in events if event["event"] == name]

    def wait_event(self, name, **fields):
        def found():
            was_running = self.running
            matching = [event for event in self.events(name) if fields.items() <= event.items()]
            assert matching or was_running, f"exited before {name}:\n{self.log.read_text()}"
            return matching

        return wait_for(found, f"the event {name} {fields}")[0]

    def signal(self, number):
        self._process.send_signal(number)

    def wait(self):
        return self._process.wait(PATIENCE)

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.log.read_text()

    def kill(self):
        # strace keeps a process whose call it delays from ending.
        status = Path(f"/proc/{self._process.pid}/status").read_text() if self.running else ""
        self._process.kill()
        for tracer in re.findall(r"TracerPid:\s*([1-9]\d*)", status):
            with suppress(ProcessLookupError):
                os.kill(int(tracer), signal.SIGKILL)
        self.wait()

    def get(self, path):
        url = f"http://127.0.0.1:{self.wait_event('listening')['port']}{path}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            reply = direct.open(url, timeout=PATIENCE)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode()

    def why_not_ready(self):
        status, body = self.get("/health/ready")
        answer = json.loads(body)
        assert (status, answer["ok"]) in ((200, True), (503, False))
        return answer.get("reason")

    def metrics(self):
        """Each sample by name, with its label's value after a colon."""
        return {
            ":".join([sample.name, *sample.labels.values()]): sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
        }
