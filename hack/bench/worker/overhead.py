"""What our triggers and indexes add to the application's own writes."""

import time
import uuid
from contextlib import ExitStack
from functools import partial
from statistics import median

from hack.bench.arena import arena
from tests.support import application, seed

BULK = 5000

_ADD_ARTIFACTS = """
    insert into artifacts (run_id, storage_path, kind, name, sha256, bytes, role, retention_until)
    select id, concat_ws('/', id, 1, gen_random_uuid() || '.bin'), 'report', 'report.bin',
        repeat('0', 64), 0, 'evidence', now() + %s::interval
    from release_runs, generate_series(1, 10) where repository_id = %s
"""


def artifact(place, tenant):
    return partial(seed.add_artifact, place.web, tenant, f"{tenant.run_id}/1/{uuid.uuid4()}.bin")


def job(place, tenant):
    return partial(seed.add_job, place.web, tenant, f"{tenant.run_id}/1/{uuid.uuid4()}.bin")


def hold(place, _):
    (tenant,) = seed.add_tenants(place.connection, [str(uuid.uuid4())])
    return partial(seed.add_hold, place.web, tenant.login)


def webhook(place, tenant):
    return partial(application.rename, place.web, tenant, tenant.login)


def bulk_import(place, tenant):
    return partial(seed.add_artifacts, place.web, [tenant], BULK)


def sweep(place, _):
    _busy_tenant(place, kept_for="0 s")
    return partial(application.sweep, place.web)


def uninstall(place, _):
    tenant = _busy_tenant(place, kept_for="1 day")
    delete = "delete from installations where id = %s"
    return partial(place.web.execute, delete, [tenant.installation_id])


# Each arranges a write and returns it. With how often it is timed.
WRITES = {
    "one artifact": (artifact, 1000),
    "one job": (job, 1000),
    "one hold": (hold, 1000),
    "one webhook's upsert": (webhook, 1000),
    f"an import of {BULK:,}": (bulk_import, 3),
    f"a sweep of {BULK:,}": (sweep, 3),
    "a cascading uninstall": (uninstall, 3),
}


def report(server, _):
    with ExitStack() as stack:
        places = alone, guarded = [stack.enter_context(arena(server)) for _ in range(2)]
        tenants = [place.add_tenants(200)[0] for place in places]
        alone.apply_theirs_alone()
        guarded.migrate()
        print(f"\n{'committed, ms':28}{'0104 alone':>12}{'guarded':>9}{'ratio':>7}")
        for name, (arrange, times) in WRITES.items():
            for place in places:
                place.rest()
            runs = [list(map(_timed, map(arrange, places, tenants))) for _ in range(times)]
            theirs, ours = map(median, zip(*runs, strict=True))
            print(f"{name:28}{theirs:12.3f}{ours:9.3f}{ours / theirs:7.2f}")


def _busy_tenant(place, kept_for):
    """With runs that each have ten queued jobs and ten live artifacts."""
    (tenant,) = seed.add_tenants(place.connection, [str(uuid.uuid4())])
    place.queue_jobs([tenant], BULK)
    place.connection.execute(_ADD_ARTIFACTS, [kept_for, tenant.repository_id])
    place.connection.execute("analyze")
    return tenant


def _timed(write):
    started = time.perf_counter()
    write()
    return 1000 * (time.perf_counter() - started)
