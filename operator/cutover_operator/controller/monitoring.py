"""Serves /metrics and the health endpoints."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.metadata import version

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from cutover_operator.controller.fleet import Fleet
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.status import Phase
from fence_db import health
from fence_db.connection import Database
from fence_db.facts import Problem
from fence_db.observe.metrics import FenceCollector

_LABELS = ("namespace", "cutover")


class CutoverCollector(Collector):
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._version = version("deletion-cutover")

    def collect(self) -> Iterable[Metric]:
        observed = _gauge("observation_success", "1 if the last pass could read the cluster.")
        phase = _gauge("phase", "1 for the cutover's phase, 0 for the others.", "phase")
        blockers = _gauge("blockers", "Blockers that stand, by reason.", "reason")
        stalled = _gauge("stalled", "1 if the cutover needs a person.")
        returning = _gauge("old_workers_returning", "Old workloads and pods that try to run.")
        for loop in self._fleet.loops:
            labels = [loop.namespace, loop.cutover_name]
            cutover = loop.cutover if loop.is_current and not loop.is_stuck else None
            observed.add_metric(labels, cutover is not None)
            if not cutover:
                continue
            status = cutover.status
            for each in Phase:
                phase.add_metric([*labels, each], each == status.phase)
            for reason, count in Counter(blocker.reason for blocker in status.blockers).items():
                blockers.add_metric([*labels, reason], count)
            holds = {each.type for each in status.conditions if each.status == "True"}
            stalled.add_metric(labels, "Stalled" in holds)
            reasons = [each.reason for each in status.blockers + status.warnings]
            returning.add_metric(labels, reasons.count(Reason.OLD_WORKER_RETURNING))
        info = InfoMetricFamily(
            "cutover_operator", "Always 1, even with no cutover.", {"version": self._version}
        )
        return [info, observed, phase, blockers, stalled, returning]


def serve(fleet: Fleet, port: int, started: threading.Event) -> health.Server:
    def databases() -> Iterator[tuple[tuple[str, str], Database | None]]:
        for loop in fleet.loops:
            if loop.cutover and loop.cutover.status.gated_at:
                # Another database's count of fences says nothing about this one's.
                reasons = {blocker.reason for blocker in loop.cutover.status.blockers}
                database = None if Reason.DATABASE_CHANGED in reasons else loop.logins.worker
                yield (loop.namespace, loop.cutover_name), database

    collectors = CollectorRegistry()
    collectors.register(CutoverCollector(fleet))
    collectors.register(FenceCollector(databases, _LABELS))
    ProcessCollector(registry=collectors)

    def why_dead() -> Problem | None:
        is_stuck = any(loop.is_stuck for loop in fleet.loops)
        return Problem("Stuck", "a pass has not ended for minutes") if is_stuck else None

    def why_not_ready() -> Problem | None:
        return None if started.is_set() else Problem("Starting", "the watches have not started")

    return health.serve(port, collectors, why_not_ready, why_dead)


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"cutover_{name}", text, labels=[*_LABELS, *labels])
