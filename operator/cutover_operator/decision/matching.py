"""Which pods belong to a workload, and the lock that denies them."""

from collections.abc import Iterable, Mapping, Sequence

from cutover_operator.cluster import kinds, lock
from cutover_operator.cluster.lock import Lock
from cutover_operator.cluster.views import Container, Pod, Workload
from cutover_operator.decision.world import World
from cutover_operator.resources.plan import PlannedWorkload, Requirement
from cutover_operator.resources.spec import WorkloadRef


def selects(selector: Sequence[Requirement], labels: Mapping[str, str]) -> bool:
    """An empty selector matches nothing here: it is a workload that is known by name."""
    return bool(selector) and all(
        (labels.get(each.key) in each.values if each.values else each.key in labels)
        == (each.operator in ("In", "Exists"))
        for each in selector
    )


def owns(workload: WorkloadRef, pod: Pod) -> bool:
    if kinds.of(workload).stop is kinds.Stop.DELETE:
        return workload.name == pod.name
    if workload.kind in kinds.BUILT_IN:
        return str(workload) in pod.owners
    # Other kinds often work through a ReplicaSet or StatefulSet that is named after them.
    return any(owner.partition("/")[2] == workload.name for owner in pod.owners)


def reaches(workload: PlannedWorkload, other: Pod | Workload, claim: str) -> bool:
    """Whether the lock's rule for this workload's selector denies that pod, or that one's pods."""
    return selects(workload.selector, other.labels) and (
        not workload.only_writers or other.writes(claim)
    )


def old_workload_of(
    pod: Pod, workloads: Iterable[PlannedWorkload], claim: str
) -> PlannedWorkload | None:
    for workload in workloads:
        may_be_own = kinds.of(workload).named_by or selects(workload.selector, pod.labels)
        if may_be_own and (reaches(workload, pod, claim) or owns(workload, pod)):
            return workload
    return None


def is_allowed(workload: PlannedWorkload, containers: Sequence[Container], claim: str) -> bool:
    """The exception that a gated lock makes: every container that could delete carries the env."""
    if not workload.allow_with_env:
        return False
    carries = [workload.allow_with_env.items() <= each.env.items() for each in containers]
    return any(carries) and all(
        carried or claim not in each.writable_claims
        for carried, each in zip(carries, containers, strict=True)
    )


def is_denied(workload: PlannedWorkload, pod: Pod, claim: str) -> bool:
    """As a gated lock judges a pod."""
    by_name = kinds.of(workload).named_by and owns(workload, pod)
    is_matched = by_name or reaches(workload, pod, claim)
    return bool(is_matched) and not is_allowed(workload, pod.containers, claim)


def is_handed_back(pod: Pod, workloads: Iterable[PlannedWorkload], claim: str) -> bool:
    """Whether it is an old workload's pod that a gated lock lets run."""
    workload = old_workload_of(pod, workloads, claim)
    return workload is not None and not is_denied(workload, pod, claim)


def lock_for(world: World, *, gated: bool) -> Lock:
    rules, claim = lock.rules_for(world.old_workloads), world.plan.terms.claim_name
    return lock.desired(world.name, claim, rules, gated=gated, existing=world.lock)
