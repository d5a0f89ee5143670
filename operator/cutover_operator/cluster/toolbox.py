"""A short-lived pod with the workers' volume and login, in which a person's command runs.

It only sleeps. Commands run in it by exec, so neither its spec nor its log names a tenant. As a
rule the caller creates it. For one who only handles holds, the operator does: that is a hold desk.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, Self

from cutover_operator import names
from cutover_operator.cluster import reads, templates
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import KubeError
from cutover_operator.cluster.pods import all_containers, read_pod
from cutover_operator.cluster.remote import Result, execute
from cutover_operator.cluster.views import Pod
from cutover_operator.errors import Failure
from cutover_operator.polling import polls
from cutover_operator.resources.base import Json
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.signoff import CutoverSignoff

Run = Callable[[list[str]], Result]
Tell = Callable[[str], None]

_LIFETIME_SECONDS = 24 * 3600
# If its caller has gone, it ends after half an hour, or once no command runs.
_IDLE = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
time.sleep(1800)
while sum(map(str.isdigit, os.listdir("/proc"))) > 1:
    time.sleep(5)
"""
_LAUNCHER = ["python3", "-c", "import json, os; c = json.loads(input()); os.execvp(c[0], c)"]
# The chart's hold-desk policy admits this alone, followed by the caller's name.
_DESK_LAUNCHER = ["python3", "-I", "-m", "cutover_operator.desk"]
_HOPELESS = ("ErrImage", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
_CORDON = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}


@dataclass(frozen=True)
class Needs:
    """A pod without the volume starts even while that is lost."""

    volume: Literal["write", "read"] | None
    migration_login: bool = False

    @classmethod
    def for_holds(cls, *, reads_volume: bool) -> Self:
        """The same in a hold desk as in the caller's own pod."""
        return cls("read" if reads_volume else None, migration_login=True)


class _Unschedulable(Exception):
    pass


@contextmanager
def toolbox(
    api: Api, cutover: DeletionCutover, needs: Needs, node: str | None, timeout: float, tell: Tell
) -> Iterator[Run]:
    """On `node`, or by default where the volume is attached now."""
    created: list[str] = []

    def start(on: str | None) -> str:
        pod = api.create(manifest(cutover, needs, on))
        created.append(pod["metadata"]["name"])
        _await_start(api, created[-1], timeout, pinned=on is not None)
        return created[-1]

    try:
        if needs.volume and not node:
            node = node_with(cutover.spec.storage.claim_name, reads.pods(api))
        try:
            name = start(node)
        except _Unschedulable:
            tell(f"Node {node} cannot take the toolbox pod, so it will run on another.")
            name = start(None)
        yield lambda command: execute(api, name, _LAUNCHER, command, timeout, tell)
    finally:
        for each in created:
            # If this fails, the pod ends by itself.
            with suppress(KubeError):
                api.delete("Pod", each)


def at_desk(api: Api, name: str, user: str, timeout: float, tell: Tell) -> Run:
    """For one command, in the pod that the operator makes for the request of that name."""
    if not any(api.find("Pod", name) for _ in polls(timeout)):
        raise Failure("timed out: the operator has started no hold desk; see `status`")
    _await_start(api, name, timeout, pinned=False)
    return lambda command: execute(api, name, [*_DESK_LAUNCHER, user], command, timeout, tell)


def manifest(cutover: DeletionCutover, needs: Needs, node: str | None) -> Json:
    template = templates.one_off_template(
        cutover, "toolbox", ["python3", "-c", _IDLE], migration_login=needs.migration_login
    )
    spec = templates.placed(template, node)["spec"] | {"activeDeadlineSeconds": _LIFETIME_SECONDS}
    # The spec's image may be one that has never run.
    spec["containers"][0]["image"] = cutover.status.toolbox_image or cutover.spec.new_workers.image
    _limit_volume(spec, needs)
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


def desk(cutover: DeletionCutover, request: CutoverSignoff, node: str | None) -> Json:
    needs = Needs.for_holds(reads_volume=bool(request.spec.reads_volume))
    pod, name = manifest(cutover, needs, node), request.metadata.name
    owner = {"apiVersion": names.API_VERSION, "kind": "CutoverSignoff", "name": name}
    pod["metadata"] |= {"name": name, "ownerReferences": [owner | {"uid": request.metadata.uid}]}
    # Kubernetes would read $(NAME) in a value as another variable.
    user = {"name": names.DESK_USER_VARIABLE, "value": request.spec.signer.replace("$", "$$")}
    pod["spec"]["containers"][0]["env"].append(user)
    return pod


def _limit_volume(spec: Json, needs: Needs) -> None:
    """That includes the mounts below its root."""
    mounts = spec["containers"][0]["volumeMounts"]
    parts = {
        mount["name"]
        for mount in mounts
        if mount["name"] == templates.VOLUME
        or PurePosixPath(mount["mountPath"]).is_relative_to(names.STORAGE_ROOT)
    }
    for container in all_containers(spec):
        for mount in [each for each in container.get("volumeMounts", ()) if each["name"] in parts]:
            if needs.volume == "read":
                mount["readOnly"] = True
            elif not needs.volume:
                container["volumeMounts"].remove(mount)
    if not needs.volume:
        spec["volumes"] = [each for each in spec["volumes"] if each["name"] not in parts]


def node_with(claim: str, pods: list[Pod]) -> str | None:
    """A running worker's first, since its kernel knows whether others there still live."""
    holders = [p for p in pods if claim in p.claims and p.node and p.is_staying]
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
