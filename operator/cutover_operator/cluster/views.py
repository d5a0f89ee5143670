"""What the rest of the operator may know of Kubernetes objects, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cutover_operator.resources.plan import Manager, Requirement
from cutover_operator.resources.status import Proof

# A live kubelet kills at the deadline and reports within a second or two.
_SILENCE = timedelta(seconds=20)


@dataclass(frozen=True, slots=True)
class Container:
    env: Mapping[str, str]
    writable_claims: frozenset[str]


def can_write(containers: Sequence[Container], claim: str) -> bool:
    return any(claim in container.writable_claims for container in containers)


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
    # The rest matters only for our own pods, and speaks of their container `worker`.
    trouble: str | None = None
    exit_code: int | None = None
    running_since: datetime | None = None
    restarts: int = 0
    is_ready: bool = False
    is_unschedulable: bool = False
    address: str | None = None

    @property
    def is_staying(self) -> bool:
        """It is neither deleted nor proven stopped."""
        return not (self.deadline or self.proof)

    def is_lost(self, now: datetime) -> bool:
        """Its kubelet should have reported by now, and has not."""
        return self.abandoned or (self.deadline is not None and now > self.deadline + _SILENCE)

    def writes(self, claim: str) -> bool:
        return can_write(self.containers, claim)


@dataclass(frozen=True)
class Workload:
    ref: str
    replicas: int
    """For a kind without a count: 0 if it is held back, else 1."""
    version: str = ""
    selector: Sequence[Requirement] = ()
    images: Sequence[str] = ()
    containers: tuple[Container, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    """Those that it gives its pods."""
    wants_pods: bool = False
    managers: Sequence[Manager] = ()
    scaled_by: str | None = None
    loses_claims: bool = False
    """Scaling it down makes Kubernetes delete its volumes."""

    def writes(self, claim: str) -> bool:
        return can_write(self.containers, claim)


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
    """None if anyone else has changed the Deployment since."""
    desired: int
    ready: int
    updated: int
    rolled_out: bool
    trouble: str | None = None
    """What stops its rollout, in Kubernetes' words."""
    pods: int = 0


@dataclass(frozen=True)
class Budget:
    """A PodDisruptionBudget. An empty selector covers every pod."""

    is_ours: bool
    selector: Sequence[Requirement]


@dataclass(frozen=True)
class Secret:
    uid: str
    texts: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Doubt:
    """Why a dry run did not show a policy at work. `admitted` shows that it is not."""

    message: str
    admitted: bool
