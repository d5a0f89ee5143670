"""Everything that `decide` may know, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cutover_operator.decision.actions import Action
from cutover_operator.models.base import Json
from cutover_operator.models.cutover import DeletionCutover
from cutover_operator.models.plan import Manager, Requirement
from cutover_operator.models.signoff import CutoverSignoff
from cutover_operator.models.status import Blocker, Proof
from fence_db.facts import DatabaseFacts

# A live kubelet kills at the deadline and reports within a second or two.
_SILENCE = timedelta(seconds=20)


@dataclass(frozen=True, slots=True)
class Container:
    env: Mapping[str, str]
    writable_claims: frozenset[str]


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str
    labels: Mapping[str, str]
    owners: tuple[str, ...] = ()
    """Kind/name of its controller, then of that one's, as far as their names tell."""
    node: str | None = None
    containers: tuple[Container, ...] = ()
    claims: frozenset[str] = frozenset()
    finalizers: tuple[str, ...] = ()
    worker_names: tuple[str, ...] = ()
    grace_seconds: int = 0
    deadline: datetime | None = None
    """When its grace period ends, once it is deleted."""
    proof: Proof | None = None
    stopped_at: datetime | None = None
    abandoned: bool = False
    """The control plane has given up on its node."""
    trouble: str | None = None
    exit_code: int | None = None

    def is_lost(self, now: datetime) -> bool:
        """Its kubelet should have reported by now, and has not."""
        return self.abandoned or (self.deadline is not None and now > self.deadline + _SILENCE)

    def writes(self, claim: str) -> bool:
        return any(claim in container.writable_claims for container in self.containers)


@dataclass(frozen=True)
class Workload:
    ref: str
    replicas: int
    """For a kind without a count: 0 if it is held back, else 1."""
    version: str = ""
    selector: Sequence[Requirement] = ()
    images: Sequence[str] = ()
    containers: tuple[Container, ...] = ()
    managers: Sequence[Manager] = ()
    scaled_by: str | None = None
    loses_claims: bool = False
    """Scaling it down makes Kubernetes delete its volumes."""


@dataclass(frozen=True)
class Preflight:
    uid: str
    revision: str | None
    created_at: datetime
    succeeded: bool = False
    failed: bool = False


@dataclass(frozen=True)
class Workers:
    revision: str | None
    desired: int
    ready: int
    updated: int
    rolled_out: bool


@dataclass(frozen=True)
class Doubt:
    """Why a dry run did not show a policy at work. `admitted` shows that it is not."""

    message: str
    admitted: bool


@dataclass(frozen=True)
class Failure:
    action: Action
    blocker: Blocker


@dataclass(frozen=True)
class World:
    now: datetime
    cutover: DeletionCutover
    migrations: Mapping[str, str]
    two_people: bool = True
    signoffs: Sequence[CutoverSignoff] = ()
    workloads: Mapping[str, Workload] = field(default_factory=dict)
    pods: Sequence[Pod] = ()
    pods_are_fresh: bool = False
    """They were listed after everything else here was read."""
    departed: Sequence[Pod] = ()
    """Pods as the watch last saw them, when they were removed."""
    single_node_claim: bool = False
    lock: Json | None = None
    lock_doubt: Doubt | None = Doubt("it has yet to be probed", admitted=False)
    guard_doubt: Doubt | None = None
    database: DatabaseFacts | None = None
    endpoint: str = ""
    """A digest of the host, port and database that the workers' Secret names."""
    owner_is_gone: bool = False
    """The cutover that holds the database's state row no longer exists."""
    preflight: Preflight | None = None
    workers: Workers | None = None
    findings: Sequence[Blocker] = ()
    """What could not be read. Whatever is absent above for a bad reason has one."""
    done: Sequence[Action] = ()
    """What succeeded in the pass before, if this process ran it."""
    failure: Failure | None = None
