"""`make soak`. Exits 1 if the oracle proves any violation."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

from tests.db.soak.run import deal, open_site, soak

_DURABLE = {"fsync": "on", "full_page_writes": "on", "shared_buffers": "256MB"}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.db.soak", description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--files", type=int, default=50_000, help="at least this many")
    parser.add_argument("--volume-ms", type=float, default=0, help="what each operation waits")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", type=int, default=17, metavar="VERSION")
    parser.add_argument("--release", choices=["0.1.0"], help="instead of this tree")
    options = parser.parse_args()
    plan, started = deal(options.faults, options.seed), time.monotonic()

    def progress(done):
        if done % 100 == 0:
            print(f"{done} faults after {time.monotonic() - started:.0f} s", file=sys.stderr)

    with (
        tempfile.TemporaryDirectory() as folder,
        open(Path(folder, "workers.log"), "w") as worker_logs,
        redirect_stdout(worker_logs),
        open_site(
            options.postgres, Path(folder), on_first_release=bool(options.release), **_DURABLE
        ) as site,
    ):
        report = soak(
            site,
            plan,
            seed=options.seed,
            files=options.files,
            volume_ms=options.volume_ms,
            progress=progress,
        )
        if paused := site.paused_tenants():
            print(f"Still paused: {paused}", file=sys.stderr)

    print(f"PostgreSQL {options.postgres}, seed {options.seed}, {time.monotonic() - started:.0f} s")
    counts = {
        "faults": len(plan),
        **{f"  {name.replace('_', ' ')}": count for name, count in Counter(plan).most_common()},
        **report.figures,
        **{kind: len(evidence) for kind, evidence in report.violations.items()},
    }
    for name, count in counts.items():
        print(f"{name:<48}{count:>9,}")
    for kind, evidence in report.violations.items():
        if evidence:
            print(f"\nThe first of the {kind}: {evidence[0]}", file=sys.stderr)
    sys.exit(any(report.violations.values()))


main()
