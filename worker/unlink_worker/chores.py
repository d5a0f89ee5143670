"""What a worker does for the database between batches."""

import time

from fence_db.connection import Database
from fence_db.protocol import audit, pauses

_SECONDS_BETWEEN = 5


class Chores:
    def __init__(self) -> None:
        self._audit_at = self._unpark_at = 0.0

    def do(self, db: Database, *, now: bool = False) -> None:
        """Before each batch, so that none begins while the last one's audit rows are refused."""
        if (now or time.monotonic() >= self._audit_at) and not audit.write_owed(db):
            self._audit_at = time.monotonic() + _SECONDS_BETWEEN
        if (now or time.monotonic() >= self._unpark_at) and not pauses.unpark(db):
            self._unpark_at = time.monotonic() + _SECONDS_BETWEEN
