"""Prepares a database beside the loop. An index can take hours, and an abort must not wait."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import NamedTuple

from cutover_operator.decision.actions import Action, Prepare
from fence_db.connection import Database
from fence_db.install import cutover as protocol

_PATIENCE_SECONDS = 2


class StillPreparing(Exception):
    pass


class _Run(NamedTuple):
    action: Prepare
    database: Database
    outcome: Future[None]


class Preparation:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._run: _Run | None = None

    def run(self, database: Database, action: Prepare) -> None:
        """Raises as preparing does, or StillPreparing. Call it again to learn how that ended."""
        if not self._run:
            self._run = run = _Run(action, Database.like(database), Future())
            threading.Thread(target=_prepare, args=[run], daemon=True).start()
            if wait([run.outcome], _PATIENCE_SECONDS).not_done:
                run.outcome.add_done_callback(lambda _: self._wake())
        if self._run.action != action or not self._run.outcome.done():
            raise StillPreparing
        ended, self._run = self._run, None
        ended.outcome.result()

    def forget_unless_in(self, actions: Sequence[Action]) -> None:
        if self._run and self._run.outcome.done() and self._run.action not in actions:
            self._run = None

    def cancel(self) -> None:
        if self._run:
            self._run.database.cancel()


def _prepare(run: _Run) -> None:
    try:
        with run.database:
            protocol.prepare(run.database, run.action.ticket, replacing=run.action.replacing)
    except Exception as error:
        run.outcome.set_exception(error)
    else:
        run.outcome.set_result(None)
