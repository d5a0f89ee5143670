"""Serves /metrics and the health endpoints."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from http.server import ThreadingHTTPServer
from importlib.metadata import version

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from cutover_operator.controller.fleet import Fleet
from cutover_operator.models.reasons import Reason
from cutover_operator.models.status import Phase
from fence_db.connection import Database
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
        info = InfoMetricFamily("cutover_operator", "The operator.", {"version": self._version})
        return [info, observed, phase, blockers, stalled, returning]


def serve(fleet: Fleet, port: int, started: threading.Event) -> ThreadingHTTPServer:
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

    class Handler(MetricsHandler):
        registry = collectors

        def do_GET(self) -> None:
            if self.path == "/health/live":
                self._answer(not any(loop.is_stuck for loop in fleet.loops))
            elif self.path == "/health/ready":
                self._answer(started.is_set())
            else:
                super().do_GET()

        def _answer(self, healthy: bool) -> None:
            self.send_response(200 if healthy else 503)
            self.end_headers()
            self.wfile.write(b"ok\n" if healthy else b"not ok\n")

    server = ThreadingHTTPServer(("", port), Handler)
    threading.Thread(target=server.serve_forever, name="monitoring", daemon=True).start()
    return server


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"cutover_{name}", text, labels=[*_LABELS, *labels])
