"""Recording and settling a lane's attempts. Both steps are sent until they are known to be done."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from fence_db.errors import DatabaseError
from fence_db.protocol.batches import Attempt, Batches
from unlink_worker.log import log


class _Parked(NamedTuple):
    attempts: list[Attempt]
    refusal: DatabaseError


class Settlement:
    def __init__(
        self,
        batches: Batches,
        on_done: Callable[[list[Attempt]], None],
        on_refusal: Callable[[DatabaseError], None],
    ) -> None:
        self._batches = batches
        self._on_done = on_done
        self._on_refusal = on_refusal
        self._due: list[list[Attempt]] = []
        # Refused by the server, such as a suspended account's. They must not hold up the rest.
        self._parked: list[_Parked] = []
        self._retry_at = 0.0
        # Installations whose completion has met a lock, since any last went through.
        self._locked_out: set[str] = set()

    @property
    def is_unfinished(self) -> bool:
        return bool(self._due or self._parked)

    @property
    def refused_installations(self) -> set[str]:
        return {parked.attempts[0].job.installation for parked in self._parked}

    def add(self, attempts: list[Attempt]) -> None:
        if attempts:
            self._due.append(attempts)

    def finish(self) -> None:
        """Raises, with nothing forgotten, while a fault of the site is in the way."""
        self._send_due()
        while self._parked and time.monotonic() >= self._retry_at:
            self._due.append(self._parked.pop(0).attempts)
            self._send_due()
        for parked in self._parked:
            if parked.refusal.is_site_fault or len(self._locked_out) > 1:
                raise parked.refusal.with_traceback(None)

    def _send_due(self) -> None:
        while self._due:
            attempts, started = self._due[-1], time.monotonic()
            installations = {attempt.job.installation for attempt in attempts}
            try:
                self._batches.record(attempts, hurried=len(self._due) + len(installations) > 2)
                self._batches.settle(attempts)
            except DatabaseError as error:
                if not error.from_server:
                    raise
                self._due.pop()
                self._divide(attempts, error)
                self._retry_at = time.monotonic() + min(max(1, 4 * (time.monotonic() - started)), 5)
                self._on_refusal(error)
            else:
                self._locked_out.clear()
                self._on_done(self._due.pop())

    def _divide(self, attempts: list[Attempt], error: DatabaseError) -> None:
        by_installation = defaultdict(list)
        for attempt in attempts:
            by_installation[attempt.job.installation].append(attempt)
        halves = [half for half in (attempts[::2], attempts[1::2]) if half]

        if len(by_installation) > 1:
            self._due += by_installation.values()
        elif error.reason != "NotSettled":
            log("settlement_delayed", "warning", jobs=len(attempts), message=str(error))
            if error.is_contention:
                self._locked_out |= by_installation.keys()
            parts = [attempts] if error.is_site_fault else halves
            self._parked += [_Parked(part, error) for part in parts]
        elif len(halves) > 1:
            self._due += halves
        else:
            log("fence_left_unresolved", "error", job=attempts[0].job.id, message=str(error))
