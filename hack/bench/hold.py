"""`make bench-hold`: how long a hold waits while its tenant is purged at full speed."""

import random
import time
from statistics import quantiles

from hack.bench.arena import WORKER, arena, bench_server
from tests.support import seed

# Workers, the volume's milliseconds, and files.
SHAPES = [(1, 0, 40_000), (4, 0, 40_000), (1, 20, 8_000)]
FENCED_TENANT = """
    select tenant_key from artifact_unlink_fences where settled_at is null order by random() limit 1
"""


def measure(server, workers, volume_ms, files):
    """A hold that is refused raises, and so fails the benchmark."""
    with arena(server, volume_ms) as place:
        connection = place.connection
        paths = place.queue_files(place.add_tenants(20), files)
        place.migrate()
        place.adopt()
        place.rest()
        place.slow_down()
        processes = [place.start([*WORKER, "--until-empty"]) for _ in range(workers)]
        place.wait_for_first_unlink(paths, processes)

        waits, pace = [], random.Random(104)
        while any(process.poll() is None for process in processes):
            time.sleep(pace.uniform(0, 0.02))
            for (tenant,) in connection.execute(FENCED_TENANT).fetchall():
                started = time.perf_counter()
                hold = seed.add_hold(connection, tenant)
                waits.append(1000 * (time.perf_counter() - started))
                seed.release_hold(connection, hold)
        assert [process.returncode for process in processes] == [0] * workers
        return waits


if __name__ == "__main__":
    with bench_server() as server:
        print(f"PostgreSQL {server.version}. Each hold is for a tenant with unresolved fences.")
        for workers, volume_ms, files in SHAPES:
            waits = measure(server, workers, volume_ms, files)
            cuts = quantiles(waits, n=100, method="inclusive")
            print(
                f"{workers} workers, {volume_ms} ms an operation: {len(waits)} holds; "
                f"p50 {cuts[49]:.0f} ms, p95 {cuts[94]:.0f} ms, "
                f"p99 {cuts[98]:.0f} ms, longest {max(waits):.0f} ms"
            )
