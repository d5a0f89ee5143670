"""Which pods belong to a workload, and the lock that denies them."""

from collections.abc import Iterable, Mapping, Sequence

from cutover_operator import admission
from cutover_operator.decision.world import Container, Pod
from cutover_operator.models.base import Json
from cutover_operator.models.plan import PlannedWorkload, Requirement, Terms
from cutover_operator.models.spec import WorkloadRef

BUILT_IN = {
    "Deployment": ("apps/v1", "deployments"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "DaemonSet": ("apps/v1", "daemonsets"),
    "ReplicaSet": ("apps/v1", "replicasets"),
    "ReplicationController": ("v1", "replicationcontrollers"),
    "CronJob": ("batch/v1", "cronjobs"),
    "Job": ("batch/v1", "jobs"),
    "Pod": ("v1", "pods"),
}


def selects(selector: Sequence[Requirement], labels: Mapping[str, str]) -> bool:
    """An empty selector matches nothing here: it is a workload that is known by name."""
    return bool(selector) and all(
        (labels.get(each.key) in each.values if each.values else each.key in labels)
        == (each.operator in ("In", "Exists"))
        for each in selector
    )


def owns(workload: WorkloadRef, pod: Pod) -> bool:
    if workload.kind == "Pod":
        return workload.name == pod.name
    if workload.kind in BUILT_IN:
        return str(workload) in pod.owners
    # Other kinds often work through a ReplicaSet or StatefulSet that is named after them.
    return any(owner.partition("/")[2] == workload.name for owner in pod.owners)


def old_workload_of(pod: Pod, workloads: Iterable[PlannedWorkload]) -> PlannedWorkload | None:
    for workload in workloads:
        by_name = workload.kind in ("Pod", "CronJob") and owns(workload, pod)
        if by_name or selects(workload.selector, pod.labels):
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


def rules(workloads: Iterable[PlannedWorkload]) -> list[admission.Rule]:
    found = []
    for workload in workloads:
        env = workload.allow_with_env
        if workload.kind == "Pod":
            found.append(admission.Rule.bare_pod(workload.name, env))
        if workload.kind == "CronJob":
            found.append(admission.Rule.cron_job(workload.name, env))
        if workload.selector:
            selector = {"matchExpressions": [each.to_json() for each in workload.selector]}
            found.append(admission.Rule.selecting(str(workload), selector, env))
    return found


def lock_for(cutover: str, terms: Terms, existing: Json | None, *, gated: bool) -> Json:
    return admission.desired_lock(
        cutover, terms.claim_name, rules(terms.old_workloads), gated=gated, existing=existing
    )
