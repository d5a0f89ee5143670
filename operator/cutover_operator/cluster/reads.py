"""Reading one namespace. None means that the object does not exist."""

import base64
import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from cutover_operator import names
from cutover_operator.cluster import kinds, lock
from cutover_operator.cluster.api import Api, UnsupportedKind
from cutover_operator.cluster.client import KubeError
from cutover_operator.cluster.lock import Lock
from cutover_operator.cluster.pods import read_pod
from cutover_operator.cluster.views import Budget, Pod, Preflight, Secret, Workers, Workload
from cutover_operator.cluster.workloads import (
    read_preflight,
    read_workers,
    read_workload,
    requirements,
)
from cutover_operator.resources.base import Json
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.signoff import CutoverSignoff
from cutover_operator.resources.spec import WorkloadRef

_AUTOSCALERS = ("HorizontalPodAutoscaler", "ScaledObject")


class NameTaken(Exception):
    pass


def cutover(api: Api, name: str) -> DeletionCutover | None:
    body = api.find("DeletionCutover", name)
    return DeletionCutover.model_validate(body) if body else None


def cutover_names(api: Api) -> list[str]:
    return [body["metadata"]["name"] for body in api.items("DeletionCutover")]


def signoffs(api: Api, cutover: str) -> list[CutoverSignoff]:
    bodies = api.items("CutoverSignoff")
    return [CutoverSignoff.model_validate(b) for b in bodies if b["spec"]["cutoverName"] == cutover]


def lock_of(api: Api, cutover: str) -> Lock | None:
    body = api.find("LimitRange", lock.name_for(cutover))
    return Lock.read(body) if body else None


def pods(api: Api) -> list[Pod]:
    return [read_pod(body) for body in api.items("Pod")]


def operator_image(api: Api, pod: str) -> str:
    body = api.kube.send("GET", api.path("Pod", pod))
    [image] = (each["image"] for each in body["spec"]["containers"] if each["name"] == "operator")
    return str(image)


def secret(api: Api, name: str) -> Secret | None:
    if not (body := api.find("Secret", name)):
        return None
    data = {key: base64.b64decode(value) for key, value in body.get("data", {}).items()}
    texts = {key: value.decode(errors="replace").strip() for key, value in data.items()}
    return Secret(body["metadata"]["uid"], texts)


def access_modes(api: Api, claim: str) -> list[str]:
    """Empty if the claim does not exist, or is being deleted."""
    body = api.find("PersistentVolumeClaim", claim)
    is_usable = body and "deletionTimestamp" not in body["metadata"]
    return list(body["spec"]["accessModes"]) if body and is_usable else []


def workload(api: Api, ref: WorkloadRef, autoscalers: list[Json]) -> Workload | None:
    path = api.workload_path(ref)
    if not (body := api.kube.find(path)):
        return None
    scale = None if ref.kind in kinds.BUILT_IN else api.kube.send("GET", f"{path}/scale")
    found = read_workload(ref, body, scale, autoscalers)
    if not (found.selector or kinds.of(ref).named_by):
        raise UnsupportedKind("shows no label selector, so its pods cannot be told from others")
    return found


def autoscalers(api: Api) -> list[Json]:
    """Only for `workload`."""
    found = []
    for kind in _AUTOSCALERS:
        try:
            found += [body | {"kind": kind} for body in api.items(kind)]
        except KubeError as error:
            if error.status != 404:
                raise
    return found


def neighbours(api: Api) -> list[Workload]:
    """Every workload that no other controls, whether or not it has pods now. Bare pods aside."""
    return [
        read_workload(WorkloadRef(kind=kind.name, name=body["metadata"]["name"]), body)
        for kind in kinds.BUILT_IN.values()
        if kind.stop is not kinds.Stop.DELETE
        for body in api.items(kind.name)
        if not any(each.get("controller") for each in body["metadata"].get("ownerReferences", ()))
    ]


def preflight(api: Api, cutover: str) -> Preflight | None:
    body = api.find("Job", names.preflight_name(cutover))
    return read_preflight(body) if body and is_made_for(cutover, body) else None


def workers(api: Api, cutover: str) -> Workers | None:
    body = api.find("Deployment", names.workers_name(cutover))
    if body and not is_made_for(cutover, body):
        raise NameTaken
    return read_workers(body) if body else None


def budgets(api: Api, cutover: str) -> list[Budget]:
    return [
        Budget(is_made_for(cutover, body), requirements(body["spec"]["selector"]))
        for body in api.items("PodDisruptionBudget")
        if "selector" in body["spec"]
    ]


def worker_fault(address: str) -> str | None:
    """What a worker says of itself. A network policy may keep us from asking."""
    try:
        with closing(HTTPConnection(address, names.WORKER_PORT, timeout=1)) as connection:
            connection.request("GET", "/health/ready")
            answer = json.loads(connection.getresponse().read(4096))
        return f"{answer['reason']}: {answer['message']}"
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return None


def is_made_for(cutover: str, body: Json) -> bool:
    return bool(body["metadata"].get("labels", {}).get(names.CUTOVER_LABEL) == cutover)
