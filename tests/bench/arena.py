"""A fresh database and volume for one measurement."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from fence_db import scripts
from fence_db.connection import Database
from fence_db.install import application, cutover
from tests.support import seed

WORKER = [Path(sys.executable).with_name("unlink-worker"), "run"]


class Arena:
    def __init__(self, url, connection, root):
        self.url, self.connection, self.root = url, connection, root
        self.db = Database(url, application_name="bench")
        application.create_schema(self.db)

    def add_tenants(self, count):
        return seed.add_tenants(self.connection, [f"tenant-{n}" for n in range(count)])

    def queue_files(self, tenants, files, due_in="0 s"):
        """Returns their paths, in the queue's order."""
        jobs = seed.add_jobs(self.connection, tenants, max(files // len(tenants), 1), due_in=due_in)
        paths = [job.path for job in jobs]
        seed.write_files(self.root, paths)
        return paths

    def apply_0104_alone(self):
        self.connection.execute(scripts.application(*scripts.PARTS_OF_0104))

    def migrate(self):
        cutover.prepare(self.db, None)
        cutover.gate(self.db, None, ())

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
    name = server.create_database()
    try:
        with server.connect(name) as connection, tempfile.TemporaryDirectory() as root:
            opened = Arena(server.url(name), connection, Path(root))
            with opened.db:
                yield opened
    finally:
        server.drop_database(name)
