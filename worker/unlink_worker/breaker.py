"""One lane's fault of the site stops them all, so that it costs no further batch."""

from fence_db.errors import DatabaseError
from unlink_worker.errors import WorkerError

Fault = DatabaseError | WorkerError


class Breaker:
    """A lane that met a fault keeps trying, which is the probe. The others wait for it to pass."""

    def __init__(self) -> None:
        self._faults: dict[object, Fault] = {}

    @property
    def fault(self) -> Fault | None:
        return next(iter(self._faults.copy().values()), None)

    def trip(self, lane: object, fault: Fault) -> None:
        self._faults[lane] = fault

    def reset(self, lane: object) -> None:
        self._faults.pop(lane, None)

    def stops(self, lane: object) -> bool:
        return bool(self._faults) and lane not in self._faults
