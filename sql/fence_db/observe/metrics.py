"""The fence gauges that workers and the operator share. Each scrape asks the database afresh."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fence_db.connection import Database
from fence_db.errors import DatabaseError, Unavailable
from fence_db.observe import inventory

T = TypeVar("T")
Target = tuple[Sequence[str], Database | None]

# A worker's scrape makes three observations, and Prometheus allows 10 s by default.
_PATIENCE = 3.0


class Observer:
    """Runs observations with a deadline. One that fails or is late gives None."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="observe")

    def gather(self, observations: Iterable[Callable[[], T]]) -> list[T | None]:
        futures = [self._pool.submit(_answer, observation) for observation in observations]
        late = wait(futures, _PATIENCE).not_done
        for future in late:
            future.cancel()
        return [None if future in late else future.result() for future in futures]


def _answer(observation: Callable[[], T]) -> T | None:
    # A connection that died while idle says so only when it is used.
    for _ in range(2):
        try:
            return observation()
        except (DatabaseError, OSError) as error:
            if not (isinstance(error, Unavailable) and error.reason == "ConnectionLost"):
                break
    return None


class FenceCollector(Collector):
    def __init__(
        self, targets: Callable[[], Iterable[Target]], label_names: Sequence[str] = ()
    ) -> None:
        self._targets = targets
        self._gauge = partial(GaugeMetricFamily, labels=label_names)
        self._observer = Observer(threads=16)

    def collect(self) -> Iterator[Metric]:
        success = self._gauge("unlink_fence_observation_success", "1 if the fences could be read")
        count = self._gauge("unlink_fences_unresolved", "Fences that are not settled")
        age = self._gauge(
            "unlink_fence_oldest_age_seconds", "Age of the oldest unresolved fence, or 0"
        )
        targets = list(self._targets())
        answers = self._observer.gather(partial(_fences, db) for _, db in targets)
        for (labels, _), fences in zip(targets, answers, strict=True):
            success.add_metric(labels, fences is not None)
            if fences:
                count.add_metric(labels, fences.unresolved)
                age.add_metric(labels, fences.oldest_age)
        return (family for family in (success, count, age) if family.samples)


def _fences(db: Database | None) -> inventory.Fences | None:
    return inventory.fences(db) if db else None
