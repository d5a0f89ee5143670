"""The programs that the worker is measured against: `python rivals.py NAME [ARGUMENT]`.

Each reads DATABASE_URL and ARTIFACT_STORAGE_ROOT, and exits when its queue is empty. None syncs a
directory, which the worker does.
"""

import asyncio
import logging
import os
import sys
import uuid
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


async def reference(url, concurrency):
    """The per-file protocol: claim `concurrency` jobs, then a commit for each step of each."""
    worker, size = f"reference-{os.getpid()}", int(concurrency)
    connections = [await asyncpg.connect(url) for _ in range(size)]

    async def erase(connection, job):
        job_id, path = job
        token = uuid.uuid4()
        if await connection.fetchval(BEGIN, job_id, worker, token) == "authorized":
            os.unlink(path)
            assert await connection.fetchval(COMPLETE, job_id, worker) == "completed"
            assert await connection.fetchval(SETTLE, job_id, worker, token) == "settled"

    while jobs := await connections[0].fetch(CLAIM, worker, size):
        await asyncio.gather(*map(erase, connections, jobs))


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


async def bare(_):
    for path in sys.stdin.read().split():
        os.unlink(path)


if __name__ == "__main__":
    programs = {
        "reference": reference,
        "pgqueuer": pgqueuer,
        "procrastinate": run_procrastinate,
        "bare": bare,
    }
    os.chdir(os.environ["ARTIFACT_STORAGE_ROOT"])
    uvloop.run(programs[sys.argv[1]](os.environ["DATABASE_URL"], *sys.argv[2:]))
