"""The worker's metrics. Label values come from fixed sets, and what is unknown is absent."""

import collections
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry

from fence_db.connection import Database
from fence_db.facts import PauseReason
from fence_db.observe import inventory
from fence_db.observe.metrics import FenceCollector, Observer
from unlink_worker.lane import OUTCOMES
from unlink_worker.storage import Storage


class Outcomes(Collector):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts = collections.Counter(dict.fromkeys(OUTCOMES, 0))

    def count(self, outcomes: Iterable[str]) -> None:
        with self._lock:
            self._counts.update(outcomes)

    def totals(self) -> dict[str, int]:
        with self._lock:
            return dict(self._counts)

    def collect(self) -> Iterator[Metric]:
        jobs = CounterMetricFamily(
            "unlink_jobs", "Jobs that this worker handled", labels=["outcome"]
        )
        for outcome, total in self.totals().items():
            jobs.add_metric([outcome], total)
        yield jobs


class QueueCollector(Collector):
    def __init__(self, db: Database) -> None:
        self._db = db
        self._observer = Observer(threads=2)

    def collect(self) -> Iterator[Metric]:
        (queue,) = self._observer.gather([partial(inventory.queue, self._db)])
        yield _gauge("queue_observation_success", "1 if the queue could be read", bool(queue))
        if not queue:
            return
        yield _gauge("queue_estimated", "1 if a count of jobs is an estimate", queue.is_estimated)
        yield _gauge("backlog_jobs", "Jobs that are due, or wait only for a lock", queue.backlog)
        yield _gauge(
            "backlog_oldest_age_seconds",
            "How long the oldest job has been due, or queued if it waits for a lock",
            queue.backlog_age,
        )
        yield _gauge(
            "deferred_jobs", "Jobs that are not due yet, such as a held tenant's", queue.deferred
        )
        yield _gauge(
            "dead_letter_jobs", "Jobs that were given up, but not dismissed", queue.dead_letters
        )
        yield _by_reason(
            "deletion_paused",
            "1 while no fence may begin",
            {reason: reason == queue.paused for reason in get_args(PauseReason)},
        )
        yield _by_reason(
            "tenants_paused",
            "Tenants whose deletion is paused",
            {"hold_refused": queue.tenants_refused, "requested": queue.tenants_paused},
        )
        yield _by_reason(
            "waiting_jobs",
            "Jobs that wait, by cause",
            {cause: count for cause, (count, _) in queue.waiting.items()},
        )
        yield _by_reason(
            "waiting_oldest_age_seconds",
            "How long ago the oldest waiting job was queued",
            {cause: age for cause, (_, age) in queue.waiting.items()},
        )
        yield _gauge(
            "owed_audit_oldest_age_seconds",
            "How long an audit row has waited to be written, or 0",
            queue.owed_audit_age,
        )
        yield CounterMetricFamily(
            "unlink_holds_refused",
            "Holds that a fence refused, as the database counts them",
            queue.holds_refused,
        )


class SpaceCollector(Collector):
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._observer = Observer(threads=1)

    def collect(self) -> Iterator[Metric]:
        (space,) = self._observer.gather([partial(os.statvfs, self._storage.root)])
        yield _gauge("storage_observation_success", "1 if the volume answered", bool(space))
        if space:
            yield _gauge(
                "storage_free_bytes", "The volume's free space", space.f_bavail * space.f_frsize
            )
            yield _gauge("storage_size_bytes", "The volume's size", space.f_blocks * space.f_frsize)


def registry(db: Database, storage: Storage, outcomes: Outcomes) -> CollectorRegistry:
    fences = FenceCollector(lambda: [((), db)])
    collectors = CollectorRegistry()
    for collector in (fences, QueueCollector(db), SpaceCollector(storage), outcomes):
        collectors.register(collector)
    return collectors


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"unlink_{name}", meaning, value)


def _by_reason(name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"unlink_{name}", meaning, labels=["reason"])
    for reason, value in values.items():
        gauge.add_metric([reason], value)
    return gauge
