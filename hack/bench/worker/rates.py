"""Files erased a second: the contenders, and the shapes of site that they meet."""

import asyncio
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from hack.bench.arena import WORKER, arena
from hack.bench.measuring import medians
from hack.bench.worker import rivals

RIVAL = [sys.executable, rivals.__file__]
OURS, REFERENCE, FLOOR = "unlink-worker", "reference, 16", "floor"

_ROWS_A_SECOND = """
    select count(*) / date_part('epoch', max(settled_at) - min(started_at))
    from (
        select * from artifact_unlink_fences
        order by started_at offset (select count(*) / 5 from artifact_unlink_fences)
    ) timed
"""


@dataclass(frozen=True)
class Shape:
    name: str
    tenants: int = 20
    workers: int = 1
    volume_ms: float = 0
    database_ms: float = 0
    scattered: bool = False


LOCAL = Shape("local disk")
VOLUMES = [Shape("5 ms an operation", volume_ms=5), Shape("20 ms an operation", volume_ms=20)]
OTHER_SHAPES = [
    Shape("1 tenant", tenants=1),
    Shape("the database 1 ms away", database_ms=1),
    Shape("scattered", scattered=True),
    Shape("scattered, 5 ms", scattered=True, volume_ms=5),
]


def ours(place, paths):
    place.migrate()
    place.adopt()
    return [*WORKER, "--until-empty"]


def with_theirs_alone(*arguments):
    def set_up(place, paths):
        place.apply_theirs_alone()
        return [*RIVAL, *arguments]

    return set_up


def least_worker(place, paths):
    """It gets our index too, without which the application's begin reads every open fence."""
    command = with_theirs_alone("floor", "2", "erase")(place, paths)
    place.owner.execute(
        "create index on artifact_unlink_fences using hash (deletion_job_id) "
        "where settled_at is null"
    )
    return command


def job_queue(fill, *arguments):
    def set_up(place, paths):
        asyncio.run(fill(place.owner_url, paths))
        place.open_to_worker()
        return [*RIVAL, *arguments]

    return set_up


# Each with a number of files that takes it a few seconds.
CONTENDERS = {
    OURS: (ours, 20_000),
    "reference, 2": (with_theirs_alone("reference", "2"), 1_000),
    "reference, 8": (with_theirs_alone("reference", "8"), 2_000),
    REFERENCE: (with_theirs_alone("reference", "16"), 3_000),
    FLOOR: (with_theirs_alone("floor", "2"), 20_000),
    "floor, by begin, with unlinks": (least_worker, 20_000),
    "PgQueuer": (job_queue(rivals.fill_pgqueuer, "pgqueuer", "500"), 20_000),
    "Procrastinate": (job_queue(rivals.fill_procrastinate, "procrastinate", "16"), 2_500),
}


def measure(server, contender, shape):
    set_up, files = CONTENDERS[contender]
    with arena(server, shape.volume_ms) as place, ExitStack() as stack:
        queue = place.queue_jobs if contender == FLOOR else place.queue_files
        paths = queue(place.add_tenants(shape.tenants), files, scattered=shape.scattered)
        command = set_up(place, paths)
        place.rest()
        place.slow_down()
        url = stack.enter_context(_delayed(server, place.url, shape.database_ms))
        processes = [place.start(command, url) for _ in range(shape.workers)]
        if contender != FLOOR:
            return place.rate(paths, processes)
        assert [process.wait() for process in processes] == [0]
        return place.connection.execute(_ROWS_A_SECOND).fetchone()[0]


def report_contenders(server, rounds):
    measures = {name: partial(measure, server, name, LOCAL) for name in CONTENDERS}
    measures["four workers"] = partial(measure, server, OURS, Shape("", workers=4))
    rates = dict(zip(measures, medians(measures.values(), rounds), strict=True))
    best = max(rate for name, rate in rates.items() if name.startswith("reference"))
    print(f"\n{LOCAL.name:32}{'files/s':>9}{'x reference':>13}")
    for name, rate in rates.items():
        print(f"{name:32}{rate:9,.0f}{rate / best:13.2f}")
    print(f"worker_vs_reference {rates[OURS] / best:.2f}")
    print(f"worker_vs_floor {rates[OURS] / rates[FLOOR]:.2f}")
    print(f"four_workers_vs_one {rates['four workers'] / rates[OURS]:.2f}")


def report_shapes(shapes, server, rounds):
    print(f"\n{'shape':28}{'files/s':>9}{'reference':>11}{'x reference':>13}")
    for shape in shapes:
        we, they = medians([partial(measure, server, n, shape) for n in (OURS, REFERENCE)], rounds)
        print(f"{shape.name:28}{we:9,.0f}{they:11,.0f}{we / they:13.2f}")


@contextmanager
def _delayed(server, url, milliseconds):
    if not milliseconds:
        yield url
        return
    proxy = [sys.executable, "-m", "tests.support.proxy", str(server.port), f"{milliseconds}e-3"]
    with subprocess.Popen(proxy, stdout=subprocess.PIPE, text=True) as running:
        try:
            yield url.replace(f":{server.port}/", f":{running.stdout.readline().strip()}/")
        finally:
            running.terminate()
