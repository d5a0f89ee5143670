"""Does anything slow down or swell as the site grows?"""

import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from fence_db.observe import inventory
from hack.bench.arena import WORKER, arena
from hack.bench.measuring import cpu_seconds, median_seconds, medians, peak_mebibytes
from hack.bench.worker import commands
from tests.support import seed

SIZES = (100_000, 1_000_000)
FILES = 20_000

_SETTLED_FENCES = """
    insert into artifact_unlink_fences
    select gen_random_uuid(), gen_random_uuid(), 'tenant-' || n %% 20, 'earlier', now(), now(),
        'deleted'
    from generate_series(1, %s) n
"""


class Site:
    """With `size` jobs, artifacts and settled fences, and tenants and holds in proportion."""

    def __init__(self, place, size):
        self.place = place
        tenants = place.add_tenants(size // 50)
        seed.add_jobs(place.connection, tenants, 50, due_in="1 day")
        seed.add_artifacts(place.connection, tenants, 50)
        for tenant in tenants[-size // 1000 :]:
            seed.add_hold(place.connection, tenant.login)
        self._purged = tenants[: size // 5000 or 1]
        place.migrate()
        place.connection.execute(_SETTLED_FENCES, [size])
        place.adopt("--no-uploads")

    def purge(self):
        paths = self.place.queue_files(self._purged, FILES)
        self.place.rest()
        return self._rate(paths)

    def purge_during_a_backup(self):
        paths = self.place.queue_files(self._purged, FILES)
        self.place.rest()
        with self.place.owner.transaction():
            self.place.owner.execute("set transaction isolation level repeatable read; select 1")
            return self._rate(paths)

    def _rate(self, paths):
        return self.place.rate(paths, [self.place.start([*WORKER, "--until-empty"])])


def report(server, rounds):
    with ExitStack() as stack:
        tiny, small, large = (Site(stack.enter_context(arena(server)), n) for n in (1000, *SIZES))
        rates = medians([small.purge, large.purge, small.purge_during_a_backup], rounds)
        print(f"\nfiles/s at {SIZES[0]:,} rows: {rates[0]:,.0f}")
        print(f"rate_at_ten_times {rates[1] / rates[0]:.2f}")
        print(f"rate_during_a_backup {rates[2] / rates[0]:.2f}")
        scrapes = median_seconds([partial(_scrape, site.place.db) for site in (small, large)], 9)
        print("scrape_ms", *(f"{1000 * each:.0f}" for each in scrapes))
        commands.report(tiny.place, large.place)


def report_memory(server, _):
    """A slow volume takes the most, since it takes the most threads."""
    with arena(server, volume_ms=20) as place:
        paths = place.queue_files(place.add_tenants(20), 5000)
        place.migrate()
        place.adopt()
        place.slow_down()
        with place.start(WORKER) as worker:
            place.wait_for_first_unlink(paths[-2:], [worker])
            status = Path(f"/proc/{worker.pid}/status").read_text()
            worker.terminate()
    print(f"\nworker_peak_mib {peak_mebibytes(status):.0f}")


def report_idle(server, _, seconds=20):
    with arena(server) as place:
        place.queue_files(place.add_tenants(1), 10)
        place.migrate()
        with place.start(WORKER) as worker:
            time.sleep(3)
            stat = Path(f"/proc/{worker.pid}/stat")
            before = cpu_seconds(stat.read_text())
            time.sleep(seconds)
            used = cpu_seconds(stat.read_text()) - before
            worker.terminate()
    print(f"\nidle worker: {100 * used / seconds:.2f}% of a core")


def _scrape(db):
    return inventory.fences(db), inventory.queue(db)
