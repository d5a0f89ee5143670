"""A short-lived pod with the workers' image, volume and login, made with the caller's rights.

It only sleeps. Commands run in it by exec, so neither its spec nor its log names a tenant.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cutover_operator import names, templates
from cutover_operator.cli.errors import Failure
from cutover_operator.cli.output import note
from cutover_operator.cli.remote import Result, execute
from cutover_operator.cli.session import Session, polls
from cutover_operator.kube import KubeError
from cutover_operator.models.base import Json
from cutover_operator.models.cutover import DeletionCutover

Run = Callable[[list[str]], Result]

_LIFETIME_SECONDS = 1800
_IDLE = "import signal, sys; signal.signal(15, lambda *_: sys.exit()); signal.pause()"
_HOPELESS = (
    "ErrImagePull",
    "ErrImageNeverPull",
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerConfigError",
)
_CORDON = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}


class _Unschedulable(Exception):
    pass


@contextmanager
def toolbox(
    session: Session,
    cutover: DeletionCutover,
    timeout: float,
    *,
    node: str | None = None,
    migration_login: bool = False,
) -> Iterator[Run]:
    """On `node`, or by default beside a worker, where a ReadWriteOnce volume is attached."""
    created: list[str] = []

    def start(on: str | None) -> str:
        body = manifest(cutover, on, migration_login=migration_login)
        pod = session.kube.send("POST", session.path("v1", "pods"), body)
        created.append(pod["metadata"]["name"])
        _await_start(session, created[-1], timeout, pinned=on is not None)
        return created[-1]

    try:
        node = node or _a_workers_node(session, cutover)
        try:
            name = start(node)
        except _Unschedulable:
            note(f"Node {node} cannot take the toolbox pod, so it will run on another.")
            name = start(None)
        yield lambda command: execute(session, name, command, timeout)
    finally:
        for each in created:
            # If this fails, the pod's deadline ends it.
            with suppress(KubeError):
                session.kube.send("DELETE", session.path("v1", "pods", each))


def manifest(cutover: DeletionCutover, node: str | None, *, migration_login: bool) -> Json:
    template = templates.one_off_template(
        cutover, "toolbox", ["python3", "-c", _IDLE], migration_login=migration_login
    )
    spec = template["spec"] | {"activeDeadlineSeconds": _LIFETIME_SECONDS}
    if node:
        # Whatever spreads the workers apart would keep this pod from standing beside one.
        field = {"key": "metadata.name", "operator": "In", "values": [node]}
        required = {"nodeSelectorTerms": [{"matchFields": [field]}]}
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}
        }
        spec["topologySpreadConstraints"] = []
        spec["tolerations"] = [*spec.get("tolerations", []), _CORDON]
    owner = templates.owner_reference(cutover)
    metadata = {"generateName": f"{cutover.metadata.name}-toolbox-", "ownerReferences": [owner]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": template["metadata"] | metadata,
        "spec": spec,
    }


def live_workers(session: Session, cutover: DeletionCutover) -> list[Json]:
    labels = names.pod_labels(cutover.metadata.name, "worker")
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    pods = session.kube.items(session.path("v1", "pods"), labelSelector=selector)
    return [pod for pod in pods if is_live(pod)]


def is_live(pod: Json) -> bool:
    """Ready, or running and turned not ready by a fault. A lost node's pod is neither for long."""
    if _condition(pod, "Ready").get("status") == "True":
        return True
    containers = pod["status"].get("containerStatuses", [])
    reports_fault = any("running" in each["state"] and not each["ready"] for each in containers)
    return reports_fault and "deletionTimestamp" not in pod["metadata"]


def _a_workers_node(session: Session, cutover: DeletionCutover) -> str | None:
    return next((pod["spec"]["nodeName"] for pod in live_workers(session, cutover)), None)


def _await_start(session: Session, name: str, timeout: float, *, pinned: bool) -> None:
    for _ in polls(timeout):
        pod = session.kube.send("GET", session.path("v1", "pods", name))
        containers = pod["status"].get("containerStatuses", [])
        state: Json = {c["name"]: c["state"] for c in containers}.get(names.WORKER_CONTAINER, {})
        if "running" in state:
            return
        scheduling = _condition(pod, "PodScheduled")
        if pinned and scheduling.get("reason") == "Unschedulable":
            raise _Unschedulable
        latest = state.get("waiting") or state.get("terminated") or scheduling or pod["status"]
        why = " ".join(latest.get(key, "") for key in ("reason", "message")).strip()
        if pod["status"].get("phase") == "Failed" or latest.get("reason") in _HOPELESS:
            raise Failure(f"the toolbox pod cannot start: {why or 'it failed'}")
    raise Failure(
        f"timed out starting the toolbox pod on {pod['spec'].get('nodeName', 'any node')} "
        f"({why or 'no word from the kubelet'}); try another with --node"
    )


def _condition(pod: Json, kind: str) -> Json:
    return next((each for each in pod["status"].get("conditions", []) if each["type"] == kind), {})
