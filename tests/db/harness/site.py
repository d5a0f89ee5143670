"""One database and one storage root, with the ways in that a user has."""

import os
import signal
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import NamedTuple

import psycopg
import pytest
from psycopg.rows import namedtuple_row

from hack.cluster.shell import run
from tests.db.harness import processes
from tests.db.harness.processes import BIN, PATIENCE, Process, wait_for
from tests.support import old_worker, seed
from tests.support.proxy import Proxy

MARKER = ".deletion-cutover-root"
WITNESS = ".deletion-cutover-witness"
ASIDE = ".deletion-cutover-aside."
REASON = "Litigation is pending"

# Where a worker can be parked: a step's statement, and which way its traffic is held up.
STAGES = {
    "after claim": ("begin_batch", "stall"),
    "after begin": ("begin_batch", "linger"),
    "after unlink": ("complete_batch", "stall"),
    "after complete": ("settle_batch", "stall"),
}


@contextmanager
def refused(*sqlstates, doing="the statement"):
    """The block must fail with one of `sqlstates`, or with B4401 if none is given."""
    try:
        yield
    except psycopg.Error as error:
        if error.sqlstate not in (sqlstates or ["B4401"]):
            pytest.fail(f"{doing} failed with {error.sqlstate}: {error}")
    else:
        pytest.fail(f"{doing} was not refused")


def aside_name(job):
    return ASIDE + os.path.basename(job.path)


def call(connection, function, *arguments):
    """The result of one of the application's functions."""
    places = ", ".join(["%s"] * len(arguments))
    return connection.execute(f"select boardreadyops_{function}({places})", arguments).fetchone()[0]


class Lease(NamedTuple):
    """One job, taken through the protocol by hand with the application's own functions."""

    connection: psycopg.Connection
    job_id: str
    worker: str
    token: uuid.UUID

    def begin(self):
        return call(self.connection, "begin_artifact_unlink", *self[1:])

    def complete(self, outcome="deleted"):
        return call(self.connection, "complete_artifact_deletion", *self[1:3], "now", outcome)

    def fail(self, retryable=True):
        details = ["now", "now", retryable, "SomeError", "It went wrong."]
        return call(self.connection, "fail_artifact_deletion", *self[1:3], *details)

    def settle(self, outcome="deleted"):
        return call(self.connection, "settle_artifact_unlink", *self[1:], outcome)

    def finish(self):
        assert (self.complete(), self.settle()) == ("completed", "settled")


class Site(ExitStack):
    """The superuser only arranges and observes. The product runs under the DBA's roles."""

    def __init__(self, server, database, folder):
        super().__init__()
        self.server, self.database, self.folder = server, database, folder
        self.root = folder / "artifacts"
        self.root.mkdir(parents=True, exist_ok=True)
        self.background = ThreadPoolExecutor(8)
        self.callback(self.background.shutdown, cancel_futures=True)

    def url(self, login):
        return self.server.url(self.database, login)

    def connect(self, login):
        connection = psycopg.connect(self.url(login), autocommit=True, row_factory=namedtuple_row)
        self.callback(connection.close)
        return connection

    @cached_property
    def admin(self):
        return self.connect("postgres")

    @cached_property
    def web(self):
        return self.connect("web")

    @cached_property
    def owner(self):
        return self.connect("owner")

    @cached_property
    def dba(self):
        return self.connect("dba")

    @cached_property
    def proxy(self):
        return self.enter_context(Proxy(self.server.port))

    def rows(self, query, *values):
        return self.admin.execute(query, values or None).fetchall()

    def value(self, query, *values):
        return self.rows(query, *values)[0][0]

    def tenant(self, login="acme"):
        return seed.add_tenants(self.web, [login])[0]

    def queue(self, tenant="acme", count=1):
        """Jobs with their files. A login makes a new tenant."""
        tenant = self.tenant(tenant) if isinstance(tenant, str) else tenant
        with self.web.transaction():
            jobs = seed.add_jobs(self.web, [tenant], count)
            seed.write_files(self.root, [job.path for job in jobs])
        return jobs

    def kept(self, jobs):
        return [job for job in jobs if os.path.lexists(self.root / job.path)]

    def job(self, job):
        return self.rows("select * from artifact_deletion_jobs where id = %s", job.id)[0]

    def outcomes(self, jobs):
        """The outcome of each job that has one, and the status of the others."""
        return [row.deletion_outcome or row.status for row in map(self.job, jobs)]

    def causes(self, jobs):
        """Why each job waits, or was given up."""
        return [self.job(job).last_error_class for job in jobs]

    def fences(self, where="true"):
        return self.rows(f"select * from artifact_unlink_fences where {where} order by started_at")

    def unresolved(self):
        return self.fences("settled_at is null")

    def audit(self, event_type):
        return self.rows("select * from audit_events where event_type = %s", event_type)

    def let_time_pass(self, but=""):
        """Every lease runs out, and every deferred job falls due."""
        self._edit_jobs("lease_expires_at = now() - interval '1 day'", "status = 'leased'")
        self.wake_jobs(but)

    def let_the_trial_end(self):
        self.admin.execute(
            "insert into cloud_schema_migrations values ('0001', now() - interval '2 h')"
        )

    @contextmanager
    def past_the_trial(self):
        """Afterwards it is a trial again, so that new files need not wait."""
        self.let_the_trial_end()
        yield
        self.admin.execute("delete from cloud_schema_migrations where version = '0001'")

    def wake_jobs(self, but=""):
        """Every deferred job falls due, but those with that error class."""
        deferred = "status = 'available' and available_at > now()"
        self._edit_jobs(
            "available_at = now()", f"{deferred} and last_error_class is distinct from '{but}'"
        )

    def _edit_jobs(self, change, which):
        # Waiting for a running worker's rows could deadlock with it.
        rows = f"select id from artifact_deletion_jobs where {which} for update skip locked"
        self.admin.execute(
            f"update artifact_deletion_jobs set {change} where id = any(array({rows}))"
        )

    def wait_for_fences_up_to(self, limit):
        """In place of the guards' 2 s, which a slow machine can use up between two steps."""
        self.owner.execute(f"""
            create or replace function deletion_cutover.hold_wait() returns interval
                language sql immutable as $$ select interval '{limit}' $$;
            select deletion_cutover.record_catalog()
        """)

    def wait_until_empty(self):
        waiting = "select count(*) from artifact_deletion_jobs where completed_at is null"
        wait_for(lambda: not self.value(waiting) and not self.unresolved(), "the queue to empty")

    def wait_until_blocked(self, connection, future):
        """Until that session waits for a lock or polls for fences, or `future` is done."""
        waits = """
            select from pg_stat_activity
            where pid = %s and (wait_event_type = 'Lock' or wait_event = 'PgSleep')
        """
        pid = connection.info.backend_pid
        wait_for(lambda: future.done() or self.rows(waits, pid), "the session to wait")

    def wait_until_worker_waits(self):
        waits = "select from pg_stat_activity where usename = 'worker' and wait_event_type = 'Lock'"
        wait_for(lambda: self.rows(waits), "the worker to wait for a lock")

    def begin_hold(self, login="acme"):
        """A hold on a connection of its own, which by now is waiting. Returns its future."""
        connection = self.connect("web")
        future = self.background.submit(seed.add_hold, connection, login)
        self.wait_until_blocked(connection, future)
        assert not future.done(), f"the hold did not wait: {future.exception()}"
        return future

    def refuse_a_hold(self, login="acme"):
        """The writer's own short timeout spares the test the full wait."""
        with psycopg.connect(self.url("web"), autocommit=True) as connection:
            # Compiling the guard must not use up that time.
            with connection.transaction(force_rollback=True):
                seed.add_hold(connection, str(uuid.uuid4()))
            connection.execute("set statement_timeout = '200ms'")
            with refused("57014"):
                seed.add_hold(connection, login)

    def lease(self, job, worker="by-hand", login="worker", connection=None):
        connection = connection or self.connect(login)
        with connection.transaction():
            connection.execute("select set_config('deletion_cutover.worker', %s, true)", [worker])
            connection.execute(
                """
                update artifact_deletion_jobs
                set status = 'leased', lease_owner = %s, attempt_count = attempt_count + 1,
                    lease_expires_at = now() + interval '2 min'
                where id = %s
                """,
                [worker, job.id],
            )
        return Lease(connection, job.id, worker, uuid.uuid4())

    def fence(self, job, **options):
        lease = self.lease(job, **options)
        assert lease.begin() == "authorized"
        return lease

    def env(self, login, **changes):
        inherited = {name: os.environ.get(name) for name in ("PATH", "PYTHONPATH")}
        env = inherited | {
            "DATABASE_URL": self.url(login),
            "ARTIFACT_STORAGE_ROOT": self.root,
            "BOARDREADYOPS_WORKER_HEALTH_PORT": 0,
            "BOARDREADYOPS_ARTIFACT_DELETION_POLL_MS": 100,
        }
        return {name: str(value) for name, value in (env | changes).items() if value is not None}

    def fence_db(self, *arguments, login="migrator", exits=0, **env):
        return processes.run([BIN / "fence-db", *arguments], self.env(login, **env), exits)

    def unlink_worker(self, *arguments, login="worker", exits=0, prefix=(), **env):
        command = [*prefix, BIN / "unlink-worker", *arguments]
        return processes.run(command, self.env(login, **env), exits)

    def migrate(self, **options):
        return self.fence_db("migrate", "--old-workers-stopped", **options)

    def drain(self, **options):
        return self.unlink_worker("run", "--until-empty", **options)

    def place_hold(self, login="acme", **options):
        arguments = ["hold", "place", login, "--reason", REASON, "--by", "legal-team", "--json"]
        return self.fence_db(*arguments, **options)

    def resume(self, *arguments, **options):
        return self.fence_db("resume", "--by", "responder", *arguments, login="worker", **options)

    def paused_tenants(self):
        """Each one's first reason."""
        listed = self.fence_db("hold", "list", "--json").json["paused_tenants"]
        return {row["tenant"]: row["reason"] for row in reversed(listed)}

    def crash_server(self):
        self.server.stop(signal.SIGQUIT)
        self.restart_server()

    def restart_server(self):
        self.server.start()
        for connection in ("admin", "web", "owner", "dba"):
            vars(self).pop(connection, None)

    def settle(self, worker, *flags, **options):
        who = ["--worker", worker, "--by", "responder", "--reason", "Its node crashed"]
        return self.unlink_worker("fences", "settle", *who, "--json", *flags, **options)

    def decide(self, command, *flags, **options):
        who = ["--by", "responder", "--reason", "Checked with the storage team"]
        return self.unlink_worker("jobs", command, *who, "--json", *flags, **options)

    def vouch(self, word, **options):
        return self.decide("vouch", word, "--yes", **options)

    def dump(self, *flags):
        """Returns the call that restores it, which takes pg_restore's flags."""
        file, url = self.folder / f"{uuid.uuid4().hex[:8]}.dump", self.url("postgres")
        run(self.server.bin / "pg_dump", "--format=custom", *flags, "--file", file, url)
        return partial(run, self.server.bin / "pg_restore", "--dbname", url, file)

    def start(self, command, login, **env):
        log = self.folder / f"{uuid.uuid4().hex[:8]}.log"
        process = Process(command, self.env(login, **env), log)
        # Shown by pytest when the test has failed.
        self.callback(lambda: print(log.read_text()[-3000:], end=""))
        self.callback(process.kill)
        return process

    def start_worker(self, *, lanes=1, proxied=False, prefix=(), **env):
        env["BOARDREADYOPS_ARTIFACT_DELETION_CONCURRENCY"] = lanes
        if proxied:
            env["DATABASE_URL"] = self.proxy.route(self.url("worker"))
        return self.start([*prefix, BIN / "unlink-worker", "run"], "worker", **env)

    def start_old_worker(self, **env):
        return self.start([sys.executable, old_worker.__file__], "web", **env)

    def park_worker(self, stage, **options):
        """A worker that has come to `stage` of its first batch, and the call that lets it go."""
        fault = self.proxy.inject(*STAGES[stage])
        worker = self.start_worker(proxied=True, **options)
        assert fault.fired.wait(PATIENCE), worker.log.read_text()
        return worker, fault.deliver.set
