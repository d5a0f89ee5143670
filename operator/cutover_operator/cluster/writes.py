"""Changing one namespace. Each write names the version or UID that its caller saw."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from cutover_operator import names
from cutover_operator.cluster import client, kinds, templates, toolbox
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import KubeError
from cutover_operator.cluster.kinds import Stop
from cutover_operator.cluster.lock import Lock
from cutover_operator.cluster.pods import set_env
from cutover_operator.cluster.reads import is_made_for
from cutover_operator.cluster.workloads import template_of
from cutover_operator.resources.base import Metadata
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.signoff import CutoverSignoff, SignoffSpec
from cutover_operator.resources.spec import OldWorkload, WorkloadRef
from cutover_operator.resources.status import CutoverStatus


def store_status(api: Api, cutover: DeletionCutover, status: CutoverStatus) -> DeletionCutover:
    metadata = cutover.metadata
    body = {
        "apiVersion": names.API_VERSION,
        "kind": "DeletionCutover",
        "metadata": {"name": metadata.name, "resourceVersion": metadata.resource_version},
        "status": status.to_json(),
    }
    return DeletionCutover.model_validate(api.replace(body, "status"))


def set_finalizer(api: Api, cutover: DeletionCutover, present: bool) -> None:
    others = [name for name in cutover.metadata.finalizers if name != names.CLEANUP_FINALIZER]
    metadata = {
        "resourceVersion": cutover.metadata.resource_version,
        "finalizers": [*others, names.CLEANUP_FINALIZER] if present else others,
    }
    api.patch(api.path("DeletionCutover", cutover.metadata.name), {"metadata": metadata})


def set_pod_finalizer(api: Api, name: str, uid: str, finalizer: str, *, present: bool) -> None:
    field = "finalizers" if present else "$deleteFromPrimitiveList/finalizers"
    with _unless_done():
        patch = {"metadata": {"uid": uid, field: [finalizer]}}
        api.patch(api.path("Pod", name), patch, client.STRATEGIC)


def delete_pod(api: Api, name: str, uid: str) -> None:
    """With the pod's own grace period: the operator never forces one."""
    with _unless_done():
        api.delete("Pod", name, {"uid": uid})


def scale(api: Api, workload: WorkloadRef, replicas: int, version: str) -> None:
    path = api.workload_path(workload)
    if kinds.of(workload).stop is Stop.SCALE:
        path += "/scale"
    spec = kinds.of(workload).sized(replicas)
    api.patch(path, {"metadata": {"resourceVersion": version}, "spec": spec})


def hand_back(
    api: Api, workload: OldWorkload, claim: str, replicas: int, *, dry_run: bool = False
) -> None:
    """The variables and the count go in one write, so that no pod is asked for without them."""
    body = api.kube.send("GET", path := api.workload_path(workload))
    pod = template_of(workload, body)["spec"]
    set_env(pod, workload.allow_with_env or {}, claim)
    if kinds.of(workload).stop is not Stop.NODE_SELECTOR:
        body["spec"] |= kinds.of(workload).sized(replicas)
    elif replicas:
        pod.get("nodeSelector", {})[names.NO_NODE_LABEL] = None
    version = {"resourceVersion": body["metadata"]["resourceVersion"]}
    api.patch(path, {"metadata": version, "spec": body["spec"]}, dry_run=dry_run)


def nudge(api: Api, workload: WorkloadRef) -> None:
    """Any change makes a controller try again at once, however long it had backed off."""
    annotations = {names.NUDGE_ANNOTATION: _now()}
    api.patch(api.workload_path(workload), {"metadata": {"annotations": annotations}})


def put_lock(api: Api, lock: Lock) -> None:
    (api.replace if lock.version else api.create)(lock.body())


def delete_lock(api: Api, lock: Lock) -> None:
    api.delete("LimitRange", lock.name, {"resourceVersion": lock.version})


def run_preflight(api: Api, cutover: DeletionCutover, node: str | None, login: str) -> None:
    api.create(templates.preflight_job(cutover, node, login))


def delete_preflight(api: Api, cutover: DeletionCutover, uid: str) -> None:
    api.delete("Job", names.preflight_name(cutover.metadata.name), {"uid": uid})


def put_workers(api: Api, cutover: DeletionCutover, login: str) -> None:
    """Replaces the whole spec. It notes the generation that results, so any later edit shows."""
    body = templates.deployment(cutover, login)
    metadata = body["metadata"]
    live = api.find("Deployment", metadata["name"])
    if not (live and is_made_for(cutover.metadata.name, live)):
        metadata["annotations"][names.GENERATION_ANNOTATION] = "1"
        api.create(body)
        return
    theirs = live["metadata"]
    metadata["annotations"][names.GENERATION_ANNOTATION] = str(theirs["generation"] + 1)
    merged = {part: theirs.get(part, {}) | metadata[part] for part in ("labels", "annotations")}
    api.replace(body | {"metadata": theirs | metadata | merged})


def set_budget(api: Api, cutover: DeletionCutover, present: bool) -> None:
    body = templates.budget(cutover)
    with _unless_done():
        api.create(body) if present else api.delete(body["kind"], body["metadata"]["name"])


def open_desk(
    api: Api, cutover: DeletionCutover, request: CutoverSignoff, node: str | None
) -> None:
    with _unless_done():
        api.create(toolbox.desk(cutover, request, node))


def close_desk(api: Api, name: str, uid: str) -> None:
    """The request owns the pod."""
    with _unless_done():
        api.delete("CutoverSignoff", name, {"uid": uid})


def sign(api: Api, spec: SignoffSpec) -> Metadata:
    body = {
        "apiVersion": names.API_VERSION,
        "kind": "CutoverSignoff",
        "metadata": {
            "generateName": f"{spec.cutover_name}-{spec.type.lower()}-",
            "labels": {names.CUTOVER_LABEL: spec.cutover_name},
        },
        "spec": spec.to_json(),
    }
    return Metadata.model_validate(
        api.kube.send("POST", api.path("CutoverSignoff"), body)["metadata"]
    )


def post_event(api: Api, cutover: DeletionCutover, kind: str, reason: str, message: str) -> None:
    subject = templates.owner_reference(cutover) | {"namespace": cutover.metadata.namespace}
    del subject["controller"]
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{cutover.metadata.name}-"},
        "involvedObject": subject,
        "type": kind,
        "reason": reason,
        "message": message[:1024],
        "source": {"component": names.FIELD_MANAGER},
        "firstTimestamp": _now(),
        "lastTimestamp": _now(),
        "count": 1,
    }
    api.create(event)


@contextmanager
def _unless_done() -> Iterator[None]:
    """It is there already, gone, replaced or being deleted. The next list shows which."""
    try:
        yield
    except KubeError as error:
        moved_on = "metadata.uid" in str(error) or "no new finalizers" in str(error)
        if not (error.status in (404, 409) or moved_on):
            raise


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
