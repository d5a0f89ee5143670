"""`make bench-worker`, or some of it: `make bench-worker ARGS="contenders --rounds 5"`."""

import argparse
import sys
from functools import partial

from hack.bench.arena import bench_server
from hack.bench.worker import growth, overhead, rates

PARTS = {
    "contenders": rates.report_contenders,
    "volumes": partial(rates.report_shapes, rates.VOLUMES),
    "shapes": partial(rates.report_shapes, rates.OTHER_SHAPES),
    "growth": growth.report,
    "memory": growth.report_memory,
    "idle": growth.report_idle,
    "overhead": overhead.report,
}

parser = argparse.ArgumentParser(description="Measure the worker beside its alternatives.")
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
parser.add_argument("--rounds", type=int, default=3)
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
sys.stdout.reconfigure(line_buffering=True)

with bench_server() as server:
    print(f"PostgreSQL {server.version}, medians of {options.rounds} interleaved rounds")
    for part in options.parts or PARTS:
        PARTS[part](server, options.rounds)
