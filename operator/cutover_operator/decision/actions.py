"""What `decide` can ask for. Each action is safe to repeat, and to run late."""

from dataclasses import dataclass

from cutover_operator.cluster.lock import Lock
from cutover_operator.resources.signoff import CutoverSignoff
from cutover_operator.resources.spec import OldWorkload, WorkloadRef
from fence_db.facts import StoppedWorker, Ticket


@dataclass(frozen=True)
class SetFinalizer:
    present: bool


@dataclass(frozen=True)
class KeepPod:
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
class HandBack:
    workload: OldWorkload
    replicas: int


@dataclass(frozen=True)
class Nudge:
    workload: WorkloadRef


@dataclass(frozen=True)
class WriteLock:
    lock: Lock


@dataclass(frozen=True)
class DeleteLock:
    lock: Lock


@dataclass(frozen=True)
class RunPreflight:
    node: str | None
    login: str = ""


@dataclass(frozen=True)
class DeletePreflight:
    uid: str


@dataclass(frozen=True)
class ApplyWorkers:
    login: str


@dataclass(frozen=True)
class SetBudget:
    present: bool


@dataclass(frozen=True)
class OpenDesk:
    request: CutoverSignoff
    node: str | None


@dataclass(frozen=True)
class CloseDesk:
    name: str
    uid: str


@dataclass(frozen=True)
class Prepare:
    ticket: Ticket
    replacing: str | None = None


@dataclass(frozen=True)
class Gate:
    ticket: Ticket
    stopped: tuple[StoppedWorker, ...]


@dataclass(frozen=True)
class Record:
    """The workers' image, and the evidence report if the gate has stored none."""

    ticket: Ticket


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
    reason: str | None = None


@dataclass(frozen=True)
class Resume:
    ticket: Ticket
    by: str
    restored: bool
    reason: str | None = None


PodAction = KeepPod | ReleasePod | DeletePod
# Deletion goes on without these.
Extra = SetBudget | OpenDesk | CloseDesk
DatabaseAction = Prepare | Gate | Record | Abort | Release | Pause | Resume
Action = (
    SetFinalizer
    | PodAction
    | Scale
    | HandBack
    | Nudge
    | WriteLock
    | DeleteLock
    | RunPreflight
    | DeletePreflight
    | ApplyWorkers
    | Extra
    | DatabaseAction
)
