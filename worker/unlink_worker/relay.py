"""Calls to the volume, any one of which may never return."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from typing import Generic, TypeVar

from unlink_worker.errors import WorkerError

T = TypeVar("T")

_MOST_HUNG = 32


class _Runner:
    """A thread that does not keep the process from exiting, as an executor's would."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def task() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        self._tasks.put(task)
        return future

    def retire(self) -> None:
        self._tasks.put(None)

    def _serve(self) -> None:
        while task := self._tasks.get():
            task()
            # Or it would keep its directories open until the next.
            del task


def spawn(work: Callable[[], T]) -> Future[T]:
    runner = _Runner()
    future = runner.submit(work)
    runner.retire()
    return future


class _Leg(Generic[T]):
    """One thread's share of the steps. It ends early if it is left behind."""

    def __init__(self) -> None:
        self.results: list[T] = []
        self._lock = threading.Lock()
        self._step_began: float | None = None
        self._left_behind = False

    def run(self, steps: Sequence[Callable[[], T]]) -> T:
        for step in steps:
            self._step_began = time.monotonic()
            result = step()
            with self._lock:
                if self._left_behind:
                    break
                self.results.append(result)
                self._step_began = None
        return result

    def leave_if_slower_than(self, seconds: float) -> bool:
        with self._lock:
            began = self._step_began
            self._left_behind = began is not None and time.monotonic() - began > seconds
            return self._left_behind


class Relay:
    def __init__(self) -> None:
        self._runner = _Runner()
        self._hung: set[object] = set()

    def run(self, steps: Sequence[Callable[[], T]], patience: float) -> list[T | Future[T]]:
        """Run the steps in order. One that outlasts `patience` goes on alone, as a future."""
        results: list[T | Future[T]] = []
        while rest := steps[len(results) :]:
            leg: _Leg[T] = _Leg()
            running = self._runner.submit(partial(leg.run, rest))
            while wait([running], patience / 5).not_done:
                if leg.leave_if_slower_than(patience):
                    results += [*leg.results, running]
                    self._hung.add(running)
                    running.add_done_callback(self._hung.discard)
                    self._runner.retire()
                    self._runner = _Runner()
                    break
            else:
                running.result()
                results += leg.results
        return results

    def require_few_hung(self) -> None:
        if (count := len(self._hung)) >= _MOST_HUNG:
            raise WorkerError("VolumeHanging", f"{count} calls to the volume have not returned")
