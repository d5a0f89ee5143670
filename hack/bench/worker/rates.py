"""Files erased a second: the contenders, and the shapes of queue that they meet."""

import asyncio
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median

from hack.bench.arena import WORKER, arena
from hack.bench.worker import rivals
from tests.support import seed

RIVAL = [sys.executable, rivals.__file__]
OURS, REFERENCE, PGQUEUER = "unlink-worker", "reference, 16", "PgQueuer"


@dataclass(frozen=True)
class Shape:
    name: str
    tenants: int = 20
    workers: int = 1
    latency: float = 0
    held_jobs: int = 0


BASE = Shape("20 tenants")
SHAPES = [
    Shape("1 tenant", tenants=1),
    Shape("5,000 tenants", tenants=5000),
    Shape("4 workers", workers=4),
    Shape("1 ms of latency", latency=0.001),
    Shape("100,000 held jobs ahead", held_jobs=100_000),
]


def ours(place, paths):
    place.migrate()
    return [*WORKER, "--until-empty"]


def reference(concurrency, place, paths):
    place.apply_theirs_alone()
    return [*RIVAL, "reference", str(concurrency)]


def pgqueuer(place, paths):
    asyncio.run(rivals.fill_pgqueuer(place.owner_url, paths))
    place.open_to_worker()
    return [*RIVAL, "pgqueuer", "500"]


def procrastinate(place, paths):
    asyncio.run(rivals.fill_procrastinate(place.owner_url, paths))
    place.open_to_worker()
    return [*RIVAL, "procrastinate", "16"]


# Each with a number of files that takes it a few seconds.
CONTENDERS = {
    OURS: (ours, 20_000),
    "reference, 2": (partial(reference, 2), 2_500),
    REFERENCE: (partial(reference, 16), 5_000),
    PGQUEUER: (pgqueuer, 20_000),
    "Procrastinate": (procrastinate, 2_500),
    "bare unlink": (lambda place, paths: [*RIVAL, "bare"], 20_000),
}


def measure(server, contender, shape):
    set_up, files = CONTENDERS[contender]
    with arena(server) as place, ExitStack() as stack:
        tenants = place.add_tenants(shape.tenants)
        if shape.held_jobs:
            _defer_held_jobs(place, shape.held_jobs)
        paths = place.queue_files(tenants, files)
        command = set_up(place, paths)
        place.rest()
        url = stack.enter_context(_delayed(server, place.url, shape.latency))
        listing = place.root / "listing"
        listing.write_text("\n".join(paths))
        stdin = stack.enter_context(listing.open())
        return place.rate(
            paths, [place.start(command, url, stdin=stdin) for _ in range(shape.workers)]
        )


def medians(server, contenders, shape, rounds):
    runs = [{name: measure(server, name, shape) for name in contenders} for _ in range(rounds)]
    return {name: median(run[name] for run in runs) for name in contenders}


def report_contenders(server, rounds):
    rates = medians(server, CONTENDERS, BASE, rounds)
    print(f"\n{BASE.name:28}{'files/s':>9}{'x reference':>13}{'x PgQueuer':>12}")
    for name, rate in rates.items():
        print(f"{name:28}{rate:9,.0f}{rate / rates[REFERENCE]:13.2f}{rate / rates[PGQUEUER]:12.2f}")
    print(f"worker_vs_reference {rates[OURS] / rates[REFERENCE]:.2f}")
    print(f"worker_vs_pgqueuer {rates[OURS] / rates[PGQUEUER]:.2f}")


def report_shapes(server, rounds):
    print(f"\n{'shape':28}{'files/s':>9}{'reference':>11}{'PgQueuer':>10}{'x ref':>7}{'x PgQ':>7}")
    for shape in SHAPES:
        we, them, queue = medians(server, [OURS, REFERENCE, PGQUEUER], shape, rounds).values()
        print(
            f"{shape.name:28}{we:9,.0f}{them:11,.0f}{queue:10,.0f}{we / them:7.2f}{we / queue:7.2f}"
        )


def _defer_held_jobs(place, count):
    """The oldest jobs in the queue, as a worker leaves them after meeting the hold."""
    held = seed.add_tenants(place.connection, ["held"])
    seed.add_hold(place.connection, "held")
    seed.add_jobs(place.connection, held, count, due_in="30 min")
    # The first start recognises the volume by the queue's tail.
    tail = place.connection.execute("select storage_path from artifact_deletion_jobs")
    seed.write_files(place.root, [path for (path,) in tail])


@contextmanager
def _delayed(server, url, latency):
    if not latency:
        yield url
        return
    command = [sys.executable, "-m", "tests.support.proxy", str(server.port), str(latency)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            yield url.replace(f":{server.port}/", f":{proxy.stdout.readline().strip()}/")
        finally:
            proxy.terminate()
