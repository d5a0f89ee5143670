"""Finding workloads by the names that people give kubectl."""

from dataclasses import dataclass

from cutover_operator import names
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import group_path
from cutover_operator.cluster.kinds import BUILT_IN, Kind
from cutover_operator.cluster.pods import read_containers, read_pod
from cutover_operator.cluster.views import can_write
from cutover_operator.cluster.workloads import template_of
from cutover_operator.errors import Failure
from cutover_operator.resources.base import Json
from cutover_operator.resources.spec import WorkloadRef

# These may have no pod now, and one later.
_STANDING = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")


@dataclass(frozen=True)
class Workload:
    ref: WorkloadRef
    pod_spec: Json


def get(api: Api, typed: str) -> Workload:
    """Takes `deploy/worker`, `deployment.apps/worker` or `rollouts.argoproj.io/worker`."""
    resource, slash, name = typed.partition("/")
    if not (slash and names.is_valid(name)):
        raise Failure(f"write {typed!r} as KIND/NAME, such as deployment/worker")
    kind = built_in(resource) or _discover(api, resource)
    body = api.kube.send("GET", api.path(kind, name))
    api_version = None if kind.name in BUILT_IN else kind.api_version
    ref = WorkloadRef(kind=kind.name, name=name, api_version=api_version)
    workload = _workload(ref, body)
    if "containers" not in workload.pod_spec:
        raise Failure(f"{ref} has no pod template to read; write the DeletionCutover by hand")
    return workload


def built_in(resource: str) -> Kind | None:
    word, _, group = resource.lower().partition(".")
    for kind in BUILT_IN.values():
        own_group, _, version = kind.api_version.rpartition("/")
        named = word in (kind.name.lower(), kind.plural, kind.short_name)
        if named and group in ("", own_group, f"{version}.{own_group}"):
            return kind
    return None


def writers(api: Api, claim: str) -> list[Workload]:
    """Every workload that can write the claim, by its outermost name. Ours are left out."""
    found: dict[str, Workload] = {}
    for kind in _STANDING:
        for body in api.items(kind):
            if names.ROLE_LABEL not in body["metadata"].get("labels", {}):
                ref = WorkloadRef(kind=kind, name=body["metadata"]["name"])
                found[str(ref)] = _workload(ref, body)
    for body in api.items("Pod"):
        pod = read_pod(body)
        if pod.writes(claim) and not pod.proof and names.ROLE_LABEL not in pod.labels:
            kind, _, name = (f"Pod/{pod.name}", *pod.owners)[-1].partition("/")
            ref = WorkloadRef(kind=kind, name=name)
            found[str(ref)] = Workload(ref, body["spec"])
    return [
        workload
        for _, workload in sorted(found.items())
        if can_write(read_containers(workload.pod_spec), claim)
    ]


def _workload(ref: WorkloadRef, body: Json) -> Workload:
    return Workload(ref, template_of(ref, body).get("spec", {}))


def _discover(api: Api, resource: str) -> Kind:
    word, _, group = resource.lower().partition(".")
    served = api.kube.find(f"/apis/{group}") if names.is_valid(group) else None
    if served:
        api_version = served["preferredVersion"]["groupVersion"]
        for each in api.kube.send("GET", group_path(api_version))["resources"]:
            known = (each["name"], each.get("singularName"), *each.get("shortNames", ()))
            if word in known:
                return Kind(each["kind"], api_version, each["name"])
    raise Failure(
        f"{resource!r} is none of {', '.join(BUILT_IN)}, and no resource of this cluster; "
        "write another kind with its group, such as rollouts.argoproj.io"
    )
