"""Two PostgreSQL servers under Patroni in synchronous mode, with etcd, all on loopback."""

import json
import os
import shutil
import signal
import subprocess
import urllib.request
from base64 import b64encode
from contextlib import ExitStack, suppress

import psycopg

from tests.db.harness.databases import QUICK
from tests.db.harness.processes import PATIENCE, wait_for
from tests.support.postgres import PASSWORD, Postgres, free_port, server_folder, unprivileged
from tests.support.postgres_install import patroni_programs

# The lease is long, so that a loaded machine causes no failover of its own.
_CLUSTER = {"ttl": 300, "retry_timeout": 100, "loop_wait": 1, "synchronous_mode": True}
_LEADER_KEY = b"/service/test/leader"


def _ask(port, path, body=None):
    """The answer, or None if there is none yet or it is a refusal."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url, data = f"http://127.0.0.1:{port}{path}", body and json.dumps(body).encode()
    with suppress(OSError), direct.open(url, data, timeout=PATIENCE) as reply:
        return reply.read()
    return None


def _launch(folder, *command):
    env = {"PATH": f"{patroni_programs()}:{os.environ['PATH']}"}
    with (folder / "server.log").open("a") as log:
        return subprocess.Popen(command, env=env, stdout=log, stderr=log, **unprivileged(folder))


class Member(Postgres):
    """A server that Patroni makes and runs."""

    def __init__(self, version, store_port):
        super().__init__(version, settings=QUICK)
        self.store_port, self.api_port = store_port, free_port()
        self.name = f"member{self.port}"

    def __enter__(self):
        self.folder = server_folder()
        (self.folder / "patroni.yml").write_text(json.dumps(self._configuration()))
        self._process = _launch(self.folder, "patroni", "patroni.yml")
        return self

    def __exit__(self, *details):
        # Shown by pytest when the test has failed.
        print(self.log.read_text()[-3000:], end="")
        super().__exit__(*details)

    def stop(self, how=signal.SIGQUIT):
        """As when the machine is lost: Patroni hands nothing over."""
        self._process.kill()
        self._process.wait()
        lock = self.data / "postmaster.pid"
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(lock.read_text().split()[0]), how)
            wait_for(lambda: not lock.exists(), "PostgreSQL to stop")

    def is_(self, role):
        return _ask(self.api_port, f"/{role}") is not None

    def has(self, condition):
        with suppress(psycopg.OperationalError), self.connect() as connection:
            return connection.execute(f"select {condition}").fetchone()[0]
        return False

    def _configuration(self):
        def at(port):
            return dict.fromkeys(("listen", "connect_address"), f"127.0.0.1:{port}")

        login = {"username": "postgres", "password": PASSWORD}
        return {
            "scope": "test",
            "name": self.name,
            "etcd3": {"host": f"127.0.0.1:{self.store_port}"},
            "restapi": at(self.api_port),
            "watchdog": {"mode": "off"},
            "bootstrap": {"dcs": _CLUSTER, "initdb": ["no-sync", {"locale": "C.UTF-8"}]},
            "postgresql": at(self.port)
            | {
                "data_dir": str(self.data),
                "bin_dir": str(self.bin),
                "pgpass": str(self.folder / "pgpass"),
                "authentication": {"superuser": login, "replication": login},
                "parameters": self.settings,
                "pg_hba": ["host all,replication all 127.0.0.1/32 trust"],
                "basebackup": ["no-sync", {"checkpoint": "fast"}],
            },
        }


class Patroni(ExitStack):
    def __init__(self, version):
        super().__init__()
        self._version, self._store_port = version, free_port()
        self.leader = self.standby = None

    def start(self):
        self._start_store()
        self.leader = self.enter_context(Member(self._version, self._store_port))
        self._wait_for_leader()
        self.standby = self.enter_context(Member(self._version, self._store_port))

    def url(self, database, user):
        """The standby comes first, as it does for some client after any switchover."""
        hosts = ",".join(f"127.0.0.1:{member.port}" for member in (self.standby, self.leader))
        return f"postgresql://{user}:{PASSWORD}@{hosts}/{database}"

    def wait_for_standby(self):
        def is_synchronous():
            waits = "exists (select from pg_stat_replication where sync_state = 'sync')"
            return self.leader.has(waits) and self.standby.is_("synchronous")

        wait_for(is_synchronous, "a synchronous standby", interval=0.1)

    def switch_over(self):
        move = {"leader": self.leader.name, "candidate": self.standby.name}

        def has_moved():
            # Patroni refuses until the store has heard that the standby is ready.
            return self.standby.is_("leader") or _ask(self.leader.api_port, "/switchover", move)

        wait_for(has_moved, "the switchover", interval=0.2)
        self._swap()

    def lose_leader(self):
        self.leader.stop()
        # In place of waiting for its lease to run out.
        key = {"key": b64encode(_LEADER_KEY).decode()}
        assert _ask(self._store_port, "/v3/kv/deleterange", key)
        self._swap()

    def _swap(self):
        self.leader, self.standby = self.standby, self.leader
        self._wait_for_leader()

    def _wait_for_leader(self):
        # Patroni calls it the primary as soon as it has the lease, before the promotion.
        def is_promoted():
            return self.leader.is_("primary") and self.leader.has("not pg_is_in_recovery()")

        wait_for(is_promoted, "a leader", interval=0.1)

    def _start_store(self):
        folder = server_folder()
        self.callback(shutil.rmtree, folder)
        clients, peers = (f"http://127.0.0.1:{port}" for port in (self._store_port, free_port()))
        options = [f"--{kind}-client-urls={clients}" for kind in ("listen", "advertise")]
        options += [f"--{kind}-peer-urls={peers}" for kind in ("listen", "initial-advertise")]
        options += [f"--initial-cluster=default={peers}", "--unsafe-no-fsync"]
        self.callback(self.enter_context(_launch(folder, "etcd", *options)).kill)
        wait_for(lambda: _ask(self._store_port, "/health"), "etcd", interval=0.1)
