"""What `decide` can ask for. Each action is safe to repeat, and to run late."""

from dataclasses import dataclass

from cutover_operator.models.base import Json
from cutover_operator.models.spec import WorkloadRef
from fence_db.facts import Ticket


@dataclass(frozen=True)
class SetFinalizer:
    present: bool


@dataclass(frozen=True)
class HoldPod:
    name: str
    uid: str


@dataclass(frozen=True)
class ReleasePod:
    name: str
    uid: str


@dataclass(frozen=True)
class DeletePod:
    name: str
    uid: str


@dataclass(frozen=True)
class Scale:
    workload: WorkloadRef
    replicas: int
    version: str


@dataclass(frozen=True)
class WriteLock:
    body: Json


@dataclass(frozen=True)
class DeleteLock:
    body: Json


@dataclass(frozen=True)
class RunPreflight:
    node: str | None


@dataclass(frozen=True)
class DeletePreflight:
    uid: str


@dataclass(frozen=True)
class ApplyWorkers:
    endpoint: str


@dataclass(frozen=True)
class Prepare:
    ticket: Ticket
    replacing: str | None = None


@dataclass(frozen=True)
class Gate:
    ticket: Ticket
    stopped: tuple[str, ...]


@dataclass(frozen=True)
class Abort:
    ticket: Ticket


@dataclass(frozen=True)
class Release:
    ticket: Ticket


@dataclass(frozen=True)
class Pause:
    ticket: Ticket
    by: str


@dataclass(frozen=True)
class Resume:
    ticket: Ticket
    by: str


PodAction = HoldPod | ReleasePod | DeletePod
DatabaseAction = Prepare | Gate | Abort | Release | Pause | Resume
Action = (
    SetFinalizer
    | PodAction
    | Scale
    | WriteLock
    | DeleteLock
    | RunPreflight
    | DeletePreflight
    | ApplyWorkers
    | DatabaseAction
)
