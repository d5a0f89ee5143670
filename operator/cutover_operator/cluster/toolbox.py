"""A short-lived pod with the workers' image, volume and login, made with the caller's rights.

It only sleeps. Commands run in it by exec, so neither its spec nor its log names a tenant.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cutover_operator.cluster import reads, templates
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import KubeError
from cutover_operator.cluster.pods import read_pod
from cutover_operator.cluster.remote import Result, execute
from cutover_operator.cluster.views import Pod
from cutover_operator.errors import Failure
from cutover_operator.polling import polls
from cutover_operator.resources.base import Json
from cutover_operator.resources.cutover import DeletionCutover

Run = Callable[[list[str]], Result]

_LIFETIME_SECONDS = 1800
_IDLE = "import signal, sys; signal.signal(15, lambda *_: sys.exit()); signal.pause()"
_HOPELESS = ("ErrImage", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
_CORDON = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}


class _Unschedulable(Exception):
    pass


@contextmanager
def toolbox(
    api: Api,
    cutover: DeletionCutover,
    timeout: float,
    *,
    node: str | None,
    migration_login: bool,
    tell: Callable[[str], None],
) -> Iterator[Run]:
    """On `node`, or by default where the volume is attached now."""
    created: list[str] = []

    def start(on: str | None) -> str:
        pod = api.create(manifest(cutover, on, migration_login=migration_login))
        created.append(pod["metadata"]["name"])
        _await_start(api, created[-1], timeout, pinned=on is not None)
        return created[-1]

    try:
        node = node or node_with(cutover.spec.storage.claim_name, reads.pods(api))
        try:
            name = start(node)
        except _Unschedulable:
            tell(f"Node {node} cannot take the toolbox pod, so it will run on another.")
            name = start(None)
        yield lambda command: execute(api, name, command, timeout)
    finally:
        for each in created:
            # If this fails, the pod's deadline ends it.
            with suppress(KubeError):
                api.delete("Pod", each)


def manifest(cutover: DeletionCutover, node: str | None, *, migration_login: bool) -> Json:
    template = templates.one_off_template(
        cutover, "toolbox", ["python3", "-c", _IDLE], migration_login=migration_login
    )
    spec = templates.placed(template, node)["spec"] | {"activeDeadlineSeconds": _LIFETIME_SECONDS}
    if node:
        spec["tolerations"] = [*spec.get("tolerations", []), _CORDON]
    owner = templates.owner_reference(cutover)
    metadata = {"generateName": f"{cutover.metadata.name}-toolbox-", "ownerReferences": [owner]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": template["metadata"] | metadata,
        "spec": spec,
    }


def node_with(claim: str, pods: list[Pod]) -> str | None:
    """A running worker's first, since its kernel knows whether others there still live."""
    holders = [p for p in pods if claim in p.claims and p.node and not (p.proof or p.deadline)]
    holders.sort(key=lambda pod: (not pod.is_ready, not pod.running_since))
    return holders[0].node if holders else None


def _await_start(api: Api, name: str, timeout: float, *, pinned: bool) -> None:
    """Until the whole pod is ready, since the network may depend on a sidecar."""
    for _ in polls(timeout):
        pod = read_pod(api.kube.send("GET", api.path("Pod", name)))
        if pod.is_ready:
            return
        if pinned and pod.is_unschedulable:
            raise _Unschedulable
        if pod.proof or any(reason in (pod.trouble or "") for reason in _HOPELESS):
            raise Failure(f"the toolbox pod cannot start: {pod.trouble or 'it failed'}")
    raise Failure(
        f"timed out starting the toolbox pod on {pod.node or 'any node'} "
        f"({pod.trouble or 'no word from the kubelet'}); try another with --node"
    )
