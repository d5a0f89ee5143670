"""Finding workloads by the names that people give kubectl."""

from dataclasses import dataclass

from cutover_operator import names
from cutover_operator.cli.errors import Failure
from cutover_operator.cli.options import object_name
from cutover_operator.cli.session import Session
from cutover_operator.decision.matching import BUILT_IN
from cutover_operator.inventory.pods import read_containers, read_pod
from cutover_operator.inventory.workloads import template_of
from cutover_operator.kube import group_path
from cutover_operator.models.base import Json
from cutover_operator.models.spec import WorkloadRef

_SHORT_NAMES = {
    "deploy": "deployments",
    "sts": "statefulsets",
    "ds": "daemonsets",
    "rs": "replicasets",
    "rc": "replicationcontrollers",
    "cj": "cronjobs",
    "po": "pods",
}
# These may have no pod now, and one later.
_STANDING = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")


@dataclass(frozen=True)
class Workload:
    ref: WorkloadRef
    pod_spec: Json


def get(session: Session, typed: str) -> Workload:
    """Takes `deploy/worker`, `deployment.apps/worker` or `rollouts.argoproj.io/worker`."""
    resource, slash, name = typed.partition("/")
    if not slash:
        raise Failure(f"write {typed!r} as KIND/NAME, such as deployment/{typed}")
    kind, api_version, plural = built_in(resource) or _discover(session, resource)
    body = session.kube.send("GET", session.path(api_version, plural, object_name(name)))
    ref = WorkloadRef(kind=kind, name=name, api_version=None if kind in BUILT_IN else api_version)
    workload = _workload(ref, body)
    if "containers" not in workload.pod_spec:
        raise Failure(f"{ref} has no pod template to read; write the DeletionCutover by hand")
    return workload


def built_in(resource: str) -> tuple[str, str, str] | None:
    word, _, group = resource.lower().partition(".")
    for kind, (api_version, plural) in BUILT_IN.items():
        own_group, _, version = api_version.rpartition("/")
        named = _SHORT_NAMES.get(word, word) in (kind.lower(), plural)
        if named and group in ("", own_group, f"{version}.{own_group}"):
            return kind, api_version, plural
    return None


def writers(session: Session, claim: str) -> list[Workload]:
    """Every workload that can write the claim, by its outermost name. Ours are left out."""
    found: dict[str, Workload] = {}
    for kind in _STANDING:
        for body in session.kube.items(session.path(*BUILT_IN[kind])):
            if names.ROLE_LABEL not in body["metadata"].get("labels", {}):
                ref = WorkloadRef(kind=kind, name=body["metadata"]["name"])
                found[str(ref)] = _workload(ref, body)
    for body in session.kube.items(session.path("v1", "pods")):
        pod = read_pod(body)
        if pod.writes(claim) and not pod.proof and names.ROLE_LABEL not in pod.labels:
            kind, _, name = (f"Pod/{pod.name}", *pod.owners)[-1].partition("/")
            ref = WorkloadRef(kind=kind, name=name)
            found[str(ref)] = Workload(ref, body["spec"])
    return [
        workload
        for _, workload in sorted(found.items())
        if any(claim in each.writable_claims for each in read_containers(workload.pod_spec))
    ]


def _workload(ref: WorkloadRef, body: Json) -> Workload:
    template = body if ref.kind == "Pod" else template_of(body.get("spec", {}))
    return Workload(ref, template.get("spec", {}))


def _discover(session: Session, resource: str) -> tuple[str, str, str]:
    word, _, group = resource.lower().partition(".")
    served = session.kube.find(f"/apis/{object_name(group)}") if group else None
    if served:
        api_version = served["preferredVersion"]["groupVersion"]
        for each in session.kube.send("GET", group_path(api_version))["resources"]:
            known = (each["name"], each.get("singularName"), *each.get("shortNames", ()))
            if word in known:
                return each["kind"], api_version, each["name"]
    raise Failure(
        f"{resource!r} is none of {', '.join(BUILT_IN)}, and no resource of this cluster; "
        "write another kind with its group, such as rollouts.argoproj.io"
    )
