"""A fresh database and volume for one measurement."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fence_db.connection import Database
from fence_db.install import cutover
from fence_db.install.application import create_schema
from tests.support import application, logins, seed
from tests.support.postgres import Postgres

WORKER = [Path(sys.executable).with_name("unlink-worker"), "run"]


class Arena:
    """The superuser only arranges. Each contender logs in as `worker`."""

    def __init__(self, server, database, root, closing):
        self.url, self.owner_url = server.url(database, "worker"), server.url(database, "owner")
        self.root = root
        self.connection, self.owner, self.dba = (
            closing.enter_context(server.connect(database, login))
            for login in ("postgres", "owner", "dba")
        )
        self.db = closing.enter_context(Database(self.owner_url, application_name="bench"))
        create_schema(self.db)

    def add_tenants(self, count):
        return seed.add_tenants(self.connection, [f"tenant-{n}" for n in range(count)])

    def queue_files(self, tenants, files, due_in="0 s"):
        """Returns their paths, in the queue's order."""
        jobs = seed.add_jobs(self.connection, tenants, max(files // len(tenants), 1), due_in=due_in)
        paths = [job.path for job in jobs]
        seed.write_files(self.root, paths)
        return paths

    def apply_theirs_alone(self):
        """0104 and the later migrations, with nothing of ours."""
        application.apply_0104(self.owner)
        application.apply_later(self.owner)
        self.open_to_worker()

    def open_to_worker(self):
        for kind in "tables", "sequences":
            self.owner.execute(f"grant all on all {kind} in schema public to worker")

    def prepare(self):
        cutover.prepare(self.db, None)

    def gate(self):
        cutover.gate(self.db, None, ())

    def catch_up(self):
        application.apply_later(self.owner)
        logins.apply_roles(self.dba)

    def migrate(self):
        self.prepare()
        self.gate()
        self.catch_up()

    def rest(self):
        """Leave nothing of the set-up for the measurement to pay."""
        self.connection.execute("vacuum analyze")
        self.connection.execute("checkpoint")
        os.sync()

    def start(self, command, url=None, **options):
        environment = os.environ | {
            "DATABASE_URL": url or self.url,
            "ARTIFACT_STORAGE_ROOT": str(self.root),
            "BOARDREADYOPS_WORKER_HEALTH_PORT": "0",
        }
        return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, **options)

    def wait_for_first_unlink(self, paths, processes):
        """Returns its time, to within 2 ms."""
        watched = [self.root / path for path in paths[:16]]
        while all(map(os.path.exists, watched)):
            assert all(process.poll() in (None, 0) for process in processes), "a contender failed"
            time.sleep(0.002)
        return time.time()

    def rate(self, paths, processes):
        """Files a second, from the first unlink to the last, as the file system saw them."""
        first = self.wait_for_first_unlink(paths, processes)
        assert [process.wait() for process in processes] == [0] * len(processes)
        files = [self.root / path for path in paths]
        assert not any(map(os.path.exists, files)), "a contender left files behind"
        last = max(directory.stat().st_mtime for directory in {file.parent for file in files})
        return len(paths) / (last - first)


@contextmanager
def arena(server):
    name = server.create_database(owner="owner")
    try:
        with ExitStack() as closing:
            root = closing.enter_context(tempfile.TemporaryDirectory())
            yield Arena(server, name, Path(root), closing)
    finally:
        server.drop_database(name)


@contextmanager
def bench_server():
    # PostgreSQL's manual suggests a quarter of the memory. Its default is for a first start.
    settings = {"shared_buffers": "2GB", "max_wal_size": "8GB", "track_commit_timestamp": "off"}
    with Postgres(settings=settings) as server:
        logins.create(server)
        yield server
