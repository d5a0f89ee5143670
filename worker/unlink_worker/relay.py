"""Calls to the volume. They run side by side as far as they wait, and any one may never return."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from math import ceil
from queue import SimpleQueue
from statistics import fmean
from typing import Generic, TypeVar, cast

from unlink_worker.errors import WorkerError

Item = TypeVar("Item")
T = TypeVar("T")

_MOST_HUNG = 32
# A step that takes no longer is computing, and a second thread would only slow it down.
_SECONDS_FOR_EACH_THREAD = 0.00015
_WATCH_SECONDS = 0.025

# The inbox of each idle thread. An executor's threads would keep the process from exiting.
_idle: deque[SimpleQueue[Callable[[], None]]] = deque()
_hung: set[object] = set()


def spawn(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def task() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    try:
        inbox = _idle.pop()
    except IndexError:
        threading.Thread(target=_serve, args=[inbox := SimpleQueue()], daemon=True).start()
    inbox.put(task)
    return future


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        inbox.get()()
        _idle.append(inbox)


def require_few_hung() -> None:
    if (count := len(_hung)) >= _MOST_HUNG:
        raise WorkerError("VolumeHanging", f"{count} calls to the volume have not returned")


class _Race(Generic[Item, T]):
    def __init__(self, step: Callable[[Item], T], chains: Iterable[Iterable[Item]]) -> None:
        self.step = step
        self.chains = deque(map(iter, chains))
        self.results: list[tuple[Item, T | Future[T]]] = []
        self.durations: list[float] = []


class _Leg(Generic[Item, T]):
    """One thread's share of the chains. It ends early if it is left behind."""

    def __init__(self, race: _Race[Item, T]) -> None:
        self._race = race
        self._lock = threading.Lock()
        self._began: float | None = None
        self._is_left_behind = False
        self.running = spawn(self._run)

    def leave_if_slower_than(self, seconds: float) -> bool:
        with self._lock:
            if self._began is not None and time.monotonic() - self._began > seconds:
                self._is_left_behind = True
                self._race.results.append((self._item, cast("Future[T]", self.running)))
                self._race.chains.append(self._chain)
                _hung.add(self.running)
                self.running.add_done_callback(_hung.discard)
            return self._is_left_behind

    def _run(self) -> T | None:
        """Returns the result of the step in which it was left behind."""
        while self._take_a_chain():
            for item in self._chain:
                self._item, began = item, time.monotonic()
                self._began = began
                result = self._race.step(item)
                with self._lock:
                    self._race.durations.append(time.monotonic() - began)
                    if self._is_left_behind:
                        return result
                    self._race.results.append((item, result))
                    self._began = None
        return None

    def _take_a_chain(self) -> bool:
        with suppress(IndexError):
            self._chain = self._race.chains.popleft()
            return True
        return False


class Relay:
    """For one kind of step. It learns from their length how many threads are worth having."""

    def __init__(self, patience: float, most_threads: int = 1) -> None:
        self._patience, self._most_threads = patience, most_threads
        # The last steps' seconds. A quick one has waited for nothing but the volume.
        self._mean = self.quick = 0.0

    @property
    def threads(self) -> int:
        return min(ceil(self._mean / _SECONDS_FOR_EACH_THREAD) or 1, self._most_threads)

    def run(
        self, step: Callable[[Item], T], chains: Iterable[Iterable[Item]]
    ) -> list[tuple[Item, T | Future[T]]]:
        """A chain's items go in order. A step that outlasts the patience goes on as a future."""
        race = _Race(step, chains)
        legs: list[_Leg[Item, T]] = []
        while legs or race.chains:
            legs += [_Leg(race) for _ in range(min(self.threads - len(legs), len(race.chains)))]
            ended = wait([leg.running for leg in legs], _WATCH_SECONDS).done
            for running in ended:
                running.result()
            legs = [leg for leg in legs if leg.running not in ended]
            legs = [leg for leg in legs if not leg.leave_if_slower_than(self._patience)]
            if durations := sorted(race.durations[-200:]):
                self._mean, self.quick = fmean(durations), durations[len(durations) // 10]
        return race.results
