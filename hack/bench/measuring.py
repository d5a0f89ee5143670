"""Times, medians, and what a process has used."""

import os
import re
import time
from functools import partial
from statistics import median


def medians(measures, rounds):
    """Each measure's median. They take turns, so that a busy moment slows them all alike."""
    runs = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(values) for values in zip(*runs, strict=True)]


def median_seconds(calls, rounds):
    return medians([partial(_seconds, call) for call in calls], rounds)


def peak_mebibytes(status):
    """From the text of /proc/PID/status. A process that has ended shows none."""
    found = re.search(r"VmHWM:\s*(\d+)", status)
    return found and int(found[1]) / 1024


def cpu_seconds(stat):
    """From the text of /proc/PID/stat."""
    user, system = stat.rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began
