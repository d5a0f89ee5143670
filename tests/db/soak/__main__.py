"""`make soak`. Exits 1 if the oracle proves any violation."""

import argparse
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from tests.db.harness.databases import serve
from tests.db.soak.run import Soak


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.db.soak", description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--files", type=int, default=200_000, help="at least this many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", type=int, default=17, metavar="VERSION")
    options = parser.parse_args()
    started = time.monotonic()

    def progress(done):
        if done % 100 == 0:
            print(f"{done} faults after {time.monotonic() - started:.0f} s", file=sys.stderr)

    with (
        tempfile.TemporaryDirectory() as folder,
        open(Path(folder, "workers.log"), "w") as worker_logs,
        redirect_stdout(worker_logs),
        serve(
            options.postgres, fsync="on", full_page_writes="on", shared_buffers="256MB"
        ) as databases,
        databases.site("live", Path(folder)) as site,
    ):
        report = Soak(site, options.seed, faults=options.faults, files=options.files).run(progress)
        deadlocks = site.server.log.read_text().count("deadlock detected")

    print(f"PostgreSQL {options.postgres}, seed {options.seed}, {time.monotonic() - started:.0f} s")
    violations = report.violations | {"deadlocks": deadlocks}
    figures = {
        "faults": report.faults.total(),
        **{f"  {name.replace('_', ' ')}": count for name, count in report.faults.most_common()},
        "files": report.files,
        "holds acknowledged": report.holds,
        "holds refused": report.refusals,
        "renames": report.renames,
        "fences settled by a person": report.settled_by_person,
    }
    for name, count in (figures | violations).items():
        print(f"{name:<48}{count:>9,}")
    sys.exit(any(violations.values()))


main()
