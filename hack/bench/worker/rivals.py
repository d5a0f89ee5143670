"""The programs that the worker is measured against: `python rivals.py NAME [ARGUMENT]`.

Each reads DATABASE_URL and ARTIFACT_STORAGE_ROOT, and exits when its queue is empty. None syncs a
directory, which the worker does.
"""

import asyncio
import logging
import os
import stat
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import asyncpg
import procrastinate
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager
from pgqueuer.types import QueueExecutionMode

CLAIM = """
    select deletion_job_id, storage_path
    from boardreadyops_claim_artifact_deletions($1, now(), now() + interval '120 s', $2)
"""
BEGIN = "select boardreadyops_begin_artifact_unlink($1, $2, $3)"
COMPLETE = "select boardreadyops_complete_artifact_deletion($1, $2, now(), 'deleted')"
SETTLE = "select boardreadyops_settle_artifact_unlink($1, $2, $3, 'deleted')"

CLAIM_ALL = """
    select deletion_job_id, storage_path from generate_series(1, 5) call,
        boardreadyops_claim_artifact_deletions($1, now(), now() + interval '120 s', 100 + 0 * call)
"""
# In the order of their tenants' locks, or two lanes would deadlock.
BEGIN_ALL = """
    select count(boardreadyops_begin_artifact_unlink(id, $2, gen_random_uuid()))
    from (select id from artifact_deletion_jobs where id = any($1) order by installation_id) job
"""
FENCE_ALL = """
    insert into artifact_unlink_fences (token, deletion_job_id, tenant_key, worker_id)
    select gen_random_uuid(), id,
        (select lower(account_login) from installations where id = installation_id), $2
    from artifact_deletion_jobs where id = any($1)
"""
COMPLETE_ALL = """
    with job as (
        update artifact_deletion_jobs
        set status = 'completed', completed_at = now(), deletion_outcome = 'deleted',
            lease_owner = null, lease_expires_at = null
        where id = any($1) returning *
    )
    insert into audit_events (
        installation_id, event_type, actor_id, subject_type, subject_id, repository_id,
        release_run_id, metadata
    )
    select installation_id, 'artifact.object.deleted', $2, 'artifact', artifact_id, repository_id,
        release_run_id, jsonb_build_object(
            'reason', deletion_reason, 'storageDriver', storage_driver,
            'attemptCount', attempt_count, 'itemType', artifact_kind, 'scope', artifact_role,
            'outcome', deletion_outcome, 'bytes', artifact_bytes, 'sha256', artifact_sha256
        )
    from job
"""
SETTLE_ALL = """
    update artifact_unlink_fences set settled_at = clock_timestamp(), outcome = 'deleted'
    where deletion_job_id = any($1) and settled_at is null and worker_id = $2
"""


def check_and_unlink(path):
    """The parent must resolve inside the root, and the file must be no directory."""
    assert not os.path.relpath(os.path.realpath(os.path.dirname(path))).startswith("..")
    assert not stat.S_ISDIR(os.lstat(path).st_mode)
    os.unlink(path)


async def reference(url, concurrency):
    """The per-file protocol: claim `concurrency` jobs, then a commit for each step of each."""
    worker, size = f"reference-{os.getpid()}", int(concurrency)
    connections = [await asyncpg.connect(url) for _ in range(size)]
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(size))

    async def erase(connection, job):
        job_id, path = job
        token = uuid.uuid4()
        if await connection.fetchval(BEGIN, job_id, worker, token) == "authorized":
            await asyncio.to_thread(check_and_unlink, path)
            assert await connection.fetchval(COMPLETE, job_id, worker) == "completed"
            assert await connection.fetchval(SETTLE, job_id, worker, token) == "settled"

    while jobs := await connections[0].fetch(CLAIM, worker, size):
        await asyncio.gather(*map(erase, connections, jobs))


async def floor(url, lanes, erase=None):
    """Each step's rows in one statement for 500 jobs, with no lock, no check and no file.

    With `erase`, it adds the least that any worker must: the application's begin, and the unlink.
    """
    worker = f"floor-{os.getpid()}"

    async def lane():
        connection = await asyncpg.connect(url, server_settings={"enable_seqscan": "off"})
        while claimed := await connection.fetch(CLAIM_ALL, worker):
            jobs, paths = zip(*claimed, strict=True)
            await connection.execute(BEGIN_ALL if erase else FENCE_ALL, jobs, worker)
            if erase:
                await asyncio.to_thread(list, map(os.unlink, paths))
            for step in COMPLETE_ALL, SETTLE_ALL:
                await connection.execute(step, jobs, worker)

    await asyncio.gather(*(lane() for _ in range(int(lanes))))


async def pgqueuer(url, batch_size):
    manager = QueueManager(Queries(AsyncpgDriver(await asyncpg.connect(url))))

    @manager.entrypoint("unlink")
    async def unlink(job):
        os.unlink(job.payload)

    await manager.run(
        batch_size=int(batch_size),
        mode=QueueExecutionMode.drain,
        dequeue_timeout=timedelta(seconds=0.2),
    )


async def fill_pgqueuer(url, paths):
    connection = await asyncpg.connect(url)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()
    payloads = [path.encode() for path in paths]
    await queries.enqueue(["unlink"] * len(paths), payloads, [0] * len(paths))
    await connection.close()


def procrastinate_app(url):
    # It warns that tasks in a main module cannot be found by name. Ours are named.
    logging.getLogger("procrastinate").setLevel(logging.ERROR)
    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url, max_size=8))

    @app.task(name="unlink")
    async def unlink(path):
        os.unlink(path)

    return app, unlink


async def run_procrastinate(url, concurrency):
    app, _ = procrastinate_app(url)
    async with app.open_async():
        await app.run_worker_async(concurrency=int(concurrency), wait=False, listen_notify=False)


async def fill_procrastinate(url, paths):
    app, unlink = procrastinate_app(url)
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        await unlink.batch_defer_async(*({"path": path} for path in paths))


if __name__ == "__main__":
    programs = {
        "reference": reference,
        "floor": floor,
        "pgqueuer": pgqueuer,
        "procrastinate": run_procrastinate,
    }
    os.chdir(os.environ["ARTIFACT_STORAGE_ROOT"])
    uvloop.run(programs[sys.argv[1]](os.environ["DATABASE_URL"], *sys.argv[2:]))
