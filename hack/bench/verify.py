"""`make bench-verify`: the time and peak memory of `verify`, on a small site and a large one."""

import subprocess
import sys
import time
from pathlib import Path

from hack.bench.arena import BIN, arena, bench_server
from hack.bench.measuring import peak_mebibytes
from tests.support import seed

SIZES = [10_000, 1_000_000]
TENANTS = 2000
RUNS = [[], ["--digests"], ["--tenant", "tenant-0"], ["--tenant", "tenant-1"]]

_ERASE_ALL = """
    update artifact_deletion_jobs
    set status = 'completed', completed_at = now(), deletion_outcome = 'deleted'
"""
_UNQUEUE_HALF = """
    with kept as (
        delete from artifact_deletion_jobs where status = 'available' and id < '8' returning *
    )
    insert into artifacts (run_id, kind, name, storage_path, sha256, bytes, role)
    select release_run_id, 'report', 'report', storage_path, artifact_sha256, artifact_bytes,
        'evidence'
    from kept
"""


def arrange(place, files):
    """Half are artifacts and half are queued. A tenth as many are erased. tenant-0 has half."""
    tenants = place.add_tenants(TENANTS)
    owners = [each for other in tenants[1:] for each in (tenants[0], other)]
    place.queue_jobs(owners, files // 10)
    place.connection.execute(_ERASE_ALL)
    place.queue_files(owners, files)
    place.connection.execute(_UNQUEUE_HALF)
    place.migrate()
    place.adopt()
    for tenant in tenants[:2]:
        seed.add_hold(place.web, tenant.login)
    place.rest()


def measure(place, url, flags):
    """Seconds and MiB. The usage that wait() reports would include this process's own peak."""
    started, peak = time.perf_counter(), 0
    process = place.start([BIN / "unlink-worker", "verify", *flags], url, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = peak_mebibytes(Path(f"/proc/{process.pid}/status").read_text()) or peak
        time.sleep(0.02)
    assert process.returncode == 0, flags
    return time.perf_counter() - started, peak


if __name__ == "__main__":
    with bench_server() as server:
        print(f"PostgreSQL {server.version}")
        for files in map(int, sys.argv[1:] or SIZES):
            with arena(server) as place:
                arrange(place, files)
                url = server.url(place.connection.info.dbname, "auditor")
                for flags in RUNS:
                    seconds, memory = measure(place, url, flags)
                    name = " ".join(["verify", *flags])
                    print(
                        f"{files:>9,} files  {name:26}{seconds:7.1f} s{memory:5.0f} MiB", flush=True
                    )
