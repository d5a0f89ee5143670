"""The cutover's window beside the alternatives, and the operator's footprint, on kind."""

import argparse
import compileall
import os
import platform
import time
from collections import defaultdict
from functools import partial
from statistics import median

from hack.bench.cutover import footprint, window
from hack.bench.measuring import median_seconds
from hack.cluster import packages
from hack.cluster.lifecycle import shared_cluster
from hack.cluster.shell import REPOSITORY, as_program
from tests.support import policies
from tests.support.scenario import open_stage

PARTS = ["window", "footprint"]
say = partial(print, flush=True)


def compare_windows(stage, bare, rounds):
    windows = defaultdict(list)
    with stage.scenario("bench") as guarded:
        guarded.operator.wait_ready()
        contenders = [(window.cutover, guarded), (window.recreate, bare), (window.usual, bare)]
        contenders += [(window.handback, guarded), (window.restart, bare)]
        for number in range(rounds):
            turn = number % len(contenders)
            for contender, scenario in contenders[turn:] + contenders[:turn]:
                name = f"{contender.__name__}-{number}"
                scenario.seed(jobs=0, live=100)
                windows[contender.__name__].append(contender(scenario, name))
                if name == "cutover-0":
                    time_admission(guarded, bare, "1_lock")
                    time_commands(guarded, name)
                scenario.start_over()

    say(f"\nMedian seconds of {rounds} rounds, {window.REPLICAS} old and new pods")
    say(f"{'':10}" + "".join(f"{part:>10}" for part in window.Window._fields) + "   each total")
    for name, runs in windows.items():
        medians = "".join(f"{median(part):10.2f}" for part in zip(*runs, strict=True))
        say(f"{name:10}{medians}   " + " ".join(f"{run.total:.2f}" for run in runs))
    totals = {name: median(run.total for run in runs) for name, runs in windows.items()}
    for other in "recreate", "usual":
        say(f"window_vs_{other} {totals['cutover'] / totals[other]:.2f}")
    say(f"handback_vs_restart {totals['handback'] / totals['restart']:.2f}")


def measure_footprint(stage, bare):
    say(
        f"\n{footprint.CUTOVERS} cutovers, {footprint.OLD_PODS} old pods "
        f"and {footprint.BYSTANDERS} unrelated pods in one namespace"
    )
    with stage.scenario("crowd") as scenario:
        names = footprint.crowd(scenario)
        report_rest(scenario, "unsigned")
        began = time.monotonic()
        footprint.activate(scenario, names)
        say(f"all_active_after_s {time.monotonic() - began:.0f}")
        report_rest(scenario, "active")
        time_admission(scenario, bare, f"{len(names)}_locks")


def report_rest(scenario, state):
    writes, share = footprint.at_rest(scenario)
    say(f"writes_at_rest_{state} {writes.total()}", dict(writes) or "")
    say(f"operator_cpu_percent_{state} {share * 100:.1f}")
    say(f"operator_peak_mib_{state} {footprint.peak_mebibytes(scenario):.0f}")


def time_admission(guarded, bare, label):
    """A dry run passes all of admission, and leaves out only the write."""
    pod = policies.old_pod(bare, "unrelated")
    creations = [partial(each.api.create, pod, dry_run=True) for each in (guarded, bare)]
    with_policy, without = median_seconds(creations, rounds=100)
    added = (with_policy - without) * 1000
    say(f"admission_adds_ms_{label} {added:.1f} (to {without * 1000:.1f})")


def time_commands(scenario, name):
    # An installed copy comes with its bytecode.
    for folder in "operator", "sql", "worker":
        compileall.compile_dir(REPOSITORY / folder, quiet=1)
    lines = ["cutover --help", "fence-db --help", "unlink-worker --help", f"cutover status {name}"]
    commands = [partial(scenario.run, *line.split()) for line in lines]
    for line, seconds in zip(lines, median_seconds(commands, rounds=5), strict=True):
        say(f"{line.removesuffix(name):22}{seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(prog="python -m hack.bench.cutover", description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with shared_cluster() as cluster, open_stage(cluster) as stage:
        emulated = cluster.route == "packages" and packages.EMULATED
        say(
            f"{platform.machine()}, {os.cpu_count()} cores, {cluster.route} route, "
            f"Kubernetes {packages.KUBERNETES_VERSION}{' under emulation' if emulated else ''}"
        )
        with stage.scenario("bare", operator=False) as bare:
            if options.only != "footprint":
                compare_windows(stage, bare, options.rounds)
            if options.only != "window":
                measure_footprint(stage, bare)


as_program(main)
