"""What our triggers and indexes add to the application's own writes."""

import time
import uuid
from contextlib import ExitStack
from statistics import median

from hack.bench.arena import arena
from tests.support import seed

WRITES = {
    "artifact": lambda place, tenant: seed.add_artifact(
        place.connection, tenant, str(uuid.uuid4())
    ),
    "hold": lambda place, tenant: seed.add_hold(place.connection, str(uuid.uuid4())),
}


def report(server, count=1000):
    with ExitStack() as stack:
        places = before, alone, guarded = [stack.enter_context(arena(server)) for _ in range(3)]
        tenants = [place.add_tenants(1)[0] for place in places]
        alone.apply_theirs_alone()
        guarded.migrate()
        before.rest()
        print(f"\n{'one committed insert, ms':28}{'before':>9}{'theirs':>12}{'guarded':>9}")
        for name, write in WRITES.items():
            runs = [list(map(_timed, [write] * 3, places, tenants)) for _ in range(count)]
            plain, theirs, ours = map(median, zip(*runs, strict=True))
            print(f"{name:28}{plain:9.3f}{theirs:12.3f}{ours:9.3f}")


def _timed(write, place, tenant):
    started = time.perf_counter()
    write(place, tenant)
    return 1000 * (time.perf_counter() - started)
