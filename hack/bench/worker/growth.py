"""Does anything slow down or swell as the tables grow?"""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from fence_db.observe import inventory
from hack.bench.arena import WORKER, arena
from tests.support import seed

SIZES = (100_000, 1_000_000)
FILES = 20_000

SETTLED_FENCES = """
    insert into artifact_unlink_fences
    select gen_random_uuid(), gen_random_uuid(), 'tenant-' || n %% 20, 'earlier', now(), now(),
        'deleted'
    from generate_series(1, %s) n
"""


def report(server, rounds):
    with ExitStack() as stack:
        places = [stack.enter_context(arena(server)) for _ in SIZES]
        grown = [_grow(place, size) for place, size in zip(places, SIZES, strict=True)]
        runs = [
            [_purge(place, tenants) for place, (tenants, _) in zip(places, grown, strict=True)]
            for _ in range(rounds)
        ]
        rates = [median(run[n][0] for run in runs) for n in range(len(SIZES))]
        rows = {
            "files/s": rates,
            "worker's peak MiB": [max(run[n][1] for run in runs) for n in range(len(SIZES))],
            "gate, ms": [gate for _, gate in grown],
            "inspect, ms": [_milliseconds(inventory.fences, place.db) for place in places],
            "scrape, ms": [_milliseconds(_scrape, place.db) for place in places],
        }
    print(f"\n{'jobs, fences, artifacts':28}" + "".join(f"{size:12,}" for size in SIZES))
    for name, values in rows.items():
        print(f"{name:28}" + "".join(f"{value:12,.1f}" for value in values))
    print(f"rate_at_1m_vs_100k {rates[1] / rates[0]:.2f}")


def report_idle(server, seconds=20):
    with arena(server) as place:
        place.queue_files(place.add_tenants(1), 10)
        place.migrate()
        with place.start(WORKER) as worker:
            time.sleep(3)
            before = _cpu_seconds(worker.pid)
            time.sleep(seconds)
            used = _cpu_seconds(worker.pid) - before
            worker.terminate()
    print(f"\nidle worker: {100 * used / seconds:.2f}% of a core")


def _grow(place, size):
    tenants = place.add_tenants(20)
    seed.add_jobs(place.connection, tenants, size // 20)
    seed.add_artifacts(place.connection, tenants, size // 20)
    place.prepare()
    place.rest()
    started = time.perf_counter()
    place.gate()
    gate = 1000 * (time.perf_counter() - started)
    place.catch_up()
    place.connection.execute(SETTLED_FENCES, [size])
    assert place.start([WORKER[0], "storage", "adopt"]).wait() == 0
    return tenants, gate


def _purge(place, tenants):
    """Only the head of the queue has files, and the worker is stopped once they are gone."""
    paths = place.queue_files(tenants, FILES, due_in="-1 day")
    place.rest()
    with place.start(WORKER) as worker:
        first = place.wait_for_first_unlink(paths, [worker])
        while (place.root / paths[-1]).exists():
            time.sleep(0.01)
        rate = len(paths) / (time.time() - first)
        status = Path(f"/proc/{worker.pid}/status").read_text()
        worker.terminate()
    return rate, int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _scrape(db):
    return inventory.fences(db), inventory.queue(db)


def _milliseconds(observe, db):
    def once():
        started = time.perf_counter()
        observe(db)
        return 1000 * (time.perf_counter() - started)

    return median(once() for _ in range(9))


def _cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
