"""A fresh database and volume for one measurement."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path

from fence_db.connection import Database
from fence_db.install import cutover
from fence_db.install.application import create_schema
from tests.support import application, logins, seed
from tests.support.postgres import Postgres
from tests.support.postgres_install import versions
from tests.support.slow_volume import slow_view

BIN = Path(sys.executable).parent
WORKER = [BIN / "unlink-worker", "run"]
FILES_PER_DIRECTORY = 10
CONTENT = bytes(range(256)) * 16

_QUEUE = f"""
    with planned as materialized (
        select gen_random_uuid()::text as id, gen_random_uuid() as attempt,
            n / 20 as turn,
            repositories[1 + n %% cardinality(repositories)] as repository_id
        from generate_series(0, %(runs)s::integer - 1) n,
            cast(%(repositories)s as text[]) repositories
    ), run as (
        insert into release_runs (id, repository_id, commit_sha, ref, trigger_kind)
        select id, repository_id, repeat('a', 40), 'refs/heads/main', 'push' from planned
        returning id
    )
    insert into artifact_deletion_jobs (
        artifact_id, installation_id, repository_id, release_run_id, storage_driver, storage_path,
        deletion_reason, artifact_kind, artifact_role, artifact_sha256, artifact_bytes,
        available_at, created_at
    )
    select gen_random_uuid(), installation_id, repository_id, run.id, 'local',
        concat_ws('/', run.id, attempt, gen_random_uuid() || '.bin'), 'retention_expired', 'report',
        'evidence', %(sha256)s, %(bytes)s, now() + %(due_in)s::interval, clock_timestamp()
    from run join planned using (id) join repositories on repositories.id = repository_id,
        generate_series(1, {FILES_PER_DIRECTORY}) place
    order by case when %(scattered)s then random() end, turn, place
    returning storage_path
"""


class Arena:
    """The superuser only arranges. Each contender logs in as `worker`."""

    def __init__(self, server, database, root, volume_ms, closing):
        self.url, self.owner_url = server.url(database, "worker"), server.url(database, "owner")
        self.root = self._mount = root
        self._volume_ms, self._closing = volume_ms, closing
        self.connection, self.owner, self.dba, self.web = (
            closing.enter_context(server.connect(database, login))
            for login in ("postgres", "owner", "dba", "web")
        )
        self.db = closing.enter_context(Database(self.owner_url, application_name="bench"))
        create_schema(self.db)

    def add_tenants(self, count):
        return seed.add_tenants(self.connection, [f"tenant-{n}" for n in range(count)])

    def queue_jobs(self, tenants, count, *, due_in="0 s", scattered=False):
        """Ten to a run. Twenty runs take turns, unless all are scattered, as by one sweep."""
        names = {"repositories": [tenant.repository_id for tenant in tenants], "due_in": due_in}
        content = {"sha256": sha256(CONTENT).hexdigest(), "bytes": len(CONTENT)}
        shape = {"runs": count // FILES_PER_DIRECTORY, "scattered": scattered}
        return [path for (path,) in self.connection.execute(_QUEUE, names | content | shape)]

    def queue_files(self, tenants, count, **options):
        """Returns their paths, in the queue's order."""
        paths = self.queue_jobs(tenants, count, **options)
        seed.write_files(self.root, paths, CONTENT)
        return paths

    def slow_down(self):
        """For the programs that are started from now on."""
        self._mount = self._closing.enter_context(slow_view(self.root, self._volume_ms))

    def apply_theirs_alone(self):
        """0104 and the later migrations, with nothing of ours."""
        application.apply_0104(self.owner)
        application.apply_later(self.owner)
        self.open_to_worker()

    def open_to_worker(self):
        for kind in "tables", "sequences":
            self.owner.execute(f"grant all on all {kind} in schema public to worker, web")

    def prepare(self):
        cutover.prepare(self.db, None)

    def gate(self):
        cutover.gate(self.db, None, ())

    def catch_up(self):
        application.apply_later(self.owner)
        logins.grant_to_application(self.owner)
        logins.apply_roles(self.dba)

    def migrate(self):
        self.prepare()
        self.gate()
        self.catch_up()

    def adopt(self, *flags):
        """The first search of a volume is no part of a purge."""
        assert self.start([WORKER[0], "storage", "adopt", *flags]).wait() == 0

    def rest(self):
        """Leave nothing of the set-up for the measurement to pay."""
        self.connection.execute("vacuum analyze")
        self.connection.execute("checkpoint")
        os.sync()

    def start(self, command, url=None, **options):
        environment = os.environ | {
            "DATABASE_URL": url or self.url,
            "ARTIFACT_STORAGE_ROOT": str(self._mount),
            "BOARDREADYOPS_WORKER_HEALTH_PORT": "0",
        }
        return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, **options)

    def wait_for_first_unlink(self, paths, processes):
        """Returns its time, to within 5 ms."""
        watched = [self.root / path for path in paths[:2]]
        while all(map(os.path.exists, watched)):
            assert all(process.poll() in (None, 0) for process in processes), "a contender failed"
            time.sleep(0.005)
        return time.time()

    def rate(self, paths, processes):
        """Files a second as the file system saw them, after a fifth has gone in warming up."""
        timed = paths[len(paths) // 5 :]
        first = self.wait_for_first_unlink(timed, processes)
        assert [process.wait() for process in processes] == [0] * len(processes)
        files = [self.root / path for path in paths]
        assert not any(map(os.path.exists, files)), "a contender left files behind"
        last = max(directory.stat().st_mtime for directory in {file.parent for file in files})
        return len(timed) / (last - first)


@contextmanager
def arena(server, volume_ms=0):
    name = server.create_database(owner="owner")
    try:
        with ExitStack() as closing:
            # A network volume's server does not work the database's disk.
            place = "/dev/shm" if volume_ms else None
            root = closing.enter_context(tempfile.TemporaryDirectory(dir=place))
            yield Arena(server, name, Path(root), volume_ms, closing)
    finally:
        server.drop_database(name)


@contextmanager
def bench_server():
    # PostgreSQL's manual suggests a quarter of the memory. Its default is for a first start.
    settings = {"shared_buffers": "2GB", "max_wal_size": "8GB", "track_commit_timestamp": "off"}
    with Postgres(versions()[-1], settings=settings) as server:
        logins.create(server)
        yield server
