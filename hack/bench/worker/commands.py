"""How long each command takes on a small site and on a large one."""

import shlex
import time
from statistics import median

from hack.bench.arena import BIN

_WHO = "--by bench --reason 'For the benchmark'"
# Each is run as the tables' owner, three times.
_LINES = [
    "fence-db status",
    "fence-db inspect",
    "fence-db rehearse",
    "fence-db prepare",
    f"fence-db hold place tenant-0 {_WHO}",
    "fence-db hold list --tenant tenant-0",
    "fence-db hold release {hold} --by bench",
    f"fence-db pause {_WHO}",
    f"fence-db resume {_WHO}",
    f"fence-db pause --tenant tenant-0 {_WHO}",
    f"fence-db resume --tenant tenant-0 {_WHO}",
    "unlink-worker preflight",
    "unlink-worker fences list",
    "unlink-worker jobs list",
    "unlink-worker storage adopt --no-uploads",
]
_A_HOLD = "select min(id) from legal_holds where active and tenant_id = 'tenant-0'"


def report(*places):
    print(f"\n{'seconds':44}{'small':>8}{'large':>8}")
    for line in _LINES:
        seconds = (median(_timed(place, line) for _ in range(3)) for place in places)
        name = line.removesuffix(_WHO).partition("{")[0]
        print(f"{name:44}" + "".join(f"{each:8.2f}" for each in seconds))


def _timed(place, line):
    program, *arguments = shlex.split(line.format(hold=place.owner.execute(_A_HOLD).fetchone()[0]))
    started = time.perf_counter()
    assert place.start([BIN / program, *arguments], place.owner_url).wait() == 0, line
    return time.perf_counter() - started
