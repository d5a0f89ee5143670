"""What a pod's object shows: who owns it, what it can write, and whether it has stopped."""

import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from sys import intern

from cutover_operator import names
from cutover_operator.cluster.views import Container, Pod
from cutover_operator.resources.base import Json
from cutover_operator.resources.status import Proof

_STATUS_LISTS = ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses")
_GIVEN_UP = ("DeletionByPodGC", "DeletionByTaintManager")
_STARTING = ("ContainerCreating", "PodInitializing")
_HOSTNAME_LIMIT = 63


def read_pod(body: Json) -> Pod:
    metadata, spec, status = body["metadata"], body["spec"], body.get("status", {})
    statuses = [each for field in _STATUS_LISTS for each in status.get(field, ())]
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    ends = [each["state"]["terminated"] for each in statuses if "terminated" in each["state"]]
    proof = _proof(body, statuses, conditions)
    is_ours = names.ROLE_LABEL in metadata.get("labels", {})
    worker: Json = next((each for each in statuses if each["name"] == names.WORKER_CONTAINER), {})
    return Pod(
        name=metadata["name"],
        uid=metadata["uid"],
        labels={intern(key): intern(text) for key, text in metadata.get("labels", {}).items()},
        owners=owners_of(metadata),
        node=spec.get("nodeName"),
        containers=read_containers(spec),
        claims=frozenset(source["claimName"] for source in _claim_volumes(spec).values()),
        finalizers=tuple(metadata.get("finalizers", ())),
        worker_names=_worker_names(body),
        grace_seconds=spec.get("terminationGracePeriodSeconds", 0),
        deadline=_deadline(metadata, spec),
        proof=proof,
        stopped_at=max(filter(None, (_time(end.get("finishedAt")) for end in ends)), default=None),
        abandoned=not proof and _is_abandoned(body, conditions),
        trouble=_trouble(statuses, conditions) if is_ours else None,
        exit_code=worker.get("state", {}).get("terminated", {}).get("exitCode"),
        running_since=_time(worker.get("state", {}).get("running", {}).get("startedAt")),
        restarts=worker.get("restartCount", 0),
        is_ready=conditions.get("Ready", {}).get("status") == "True",
        is_unschedulable=conditions.get("PodScheduled", {}).get("reason") == "Unschedulable",
        address=status.get("podIP"),
    )


def owners_of(metadata: Json) -> tuple[str, ...]:
    """Kind/name of a pod's controller, then of that one's Deployment or CronJob if it has one."""
    owner = next((o for o in metadata.get("ownerReferences", ()) if o.get("controller")), None)
    if not owner:
        return ()
    direct = f"{owner['kind']}/{owner['name']}"
    parent, _, suffix = owner["name"].rpartition("-")
    labels = metadata.get("labels", {})
    if owner["kind"] == "ReplicaSet" and suffix == labels.get("pod-template-hash"):
        return direct, f"Deployment/{parent}"
    if owner["kind"] == "ReplicaSet" and suffix == labels.get("rollouts-pod-template-hash"):
        return direct, f"Rollout/{parent}"
    # A scheduled Job's name ends in its minute since 1970.
    if owner["kind"] == "Job" and re.fullmatch(r"\d{8}", suffix):
        return direct, f"CronJob/{parent}"
    return (direct,)


def read_containers(spec: Json) -> tuple[Container, ...]:
    claims = {
        volume: source["claimName"]
        for volume, source in _claim_volumes(spec).items()
        if not source.get("readOnly")
    }
    return tuple(
        Container(
            env={
                intern(each["name"]): intern(each.get("value", ""))
                for each in container.get("env", ())
                if "valueFrom" not in each
            },
            writable_claims=frozenset(
                claims[mount["name"]]
                for mount in (
                    *container.get("volumeMounts", ()),
                    *container.get("volumeDevices", ()),
                )
                if mount["name"] in claims and not mount.get("readOnly")
            ),
        )
        for container in all_containers(spec)
    )


def set_env(spec: Json, env: Mapping[str, str], claim: str) -> None:
    """In the containers that can write the claim, as the lock asks. If none can, in all."""
    seen = zip(all_containers(spec), read_containers(spec), strict=True)
    writers = [container for container, view in seen if claim in view.writable_claims]
    for container in writers or spec["containers"]:
        new = {name: {"name": name, "value": value} for name, value in env.items()}
        # In place, since a tool that applies the workload would undo a new order with a restart.
        own = [new.get(each["name"], each) for each in container.get("env", ())]
        # The rest go first, since a variable may refer to those before it.
        container["env"] = [each for each in new.values() if each not in own] + own


def all_containers(spec: Json) -> list[Json]:
    fields = ("initContainers", "containers", "ephemeralContainers")
    return [container for field in fields for container in spec.get(field, ())]


def _claim_volumes(spec: Json) -> dict[str, Json]:
    return {
        volume["name"]: volume["persistentVolumeClaim"]
        for volume in spec.get("volumes", ())
        if "persistentVolumeClaim" in volume
    }


def _proof(body: Json, statuses: list[Json], conditions: dict[str, Json]) -> Proof | None:
    """Proof that no process of the pod runs, and that none can start.

    The pod garbage collector also writes a final phase, over whatever the containers last showed,
    and a container that had just crashed may have been restarted since. So the final phase must be
    the kubelet's own, which shows in one of the three ways below.
    """
    status = body.get("status", {})
    if not body["spec"].get("nodeName"):
        cannot_bind = "deletionTimestamp" in body["metadata"] or _has_ended(status)
        return Proof.NEVER_SCHEDULED if cannot_bind else None
    reported = conditions.get("ContainersReady", {}).get("reason") in ("PodCompleted", "PodFailed")
    turned_out = status.get("reason") not in (None, "NodeLost")
    # A pod that never got past its init containers has neither reason, but its sandbox is gone.
    torn_down = (
        conditions.get("PodReadyToStartContainers", {}).get("status") == "False"
        and any("terminated" in each["state"] for each in statuses)
        and conditions.get("DisruptionTarget", {}).get("reason") not in _GIVEN_UP
    )
    running = any("running" in each["state"] for each in statuses)
    stopped = _has_ended(status) and (reported or turned_out or torn_down) and not running
    return Proof.TERMINATED if stopped else None


def _deadline(metadata: Json, spec: Json) -> datetime | None:
    """A second delete shortens the grace period in the API, but a kubelet may keep to the first."""
    if not (stated := _time(metadata.get("deletionTimestamp"))):
        return None
    own = spec.get("terminationGracePeriodSeconds", 0)
    return stated + timedelta(seconds=max(0, own - metadata.get("deletionGracePeriodSeconds", 0)))


def _is_abandoned(body: Json, conditions: dict[str, Json]) -> bool:
    holds = {kind for kind, each in conditions.items() if each.get("status") == "True"}
    evicted = (
        "DisruptionTarget" in holds and conditions["DisruptionTarget"].get("reason") in _GIVEN_UP
    )
    # A kubelet changes the two together. For a silent node, the control plane changes only one.
    marked = "ContainersReady" in holds and "Ready" not in holds
    silent = marked and not body["spec"].get("readinessGates")
    deleted = "deletionTimestamp" in body["metadata"]
    return _has_ended(body.get("status", {})) or evicted or (silent and deleted)


def _has_ended(status: Json) -> bool:
    return status.get("phase") in ("Succeeded", "Failed")


def _worker_names(body: Json) -> tuple[str, ...]:
    """What an old worker in this pod calls itself, where that is not the pod's name."""
    metadata, spec = body["metadata"], body["spec"]
    fields = {f"metadata.{key}": metadata.get(key) for key in ("name", "namespace", "uid")}
    fields["spec.nodeName"] = spec.get("nodeName")
    fields["status.podIP"] = body.get("status", {}).get("podIP")
    found = {spec.get("hostname") or metadata["name"][:_HOSTNAME_LIMIT].rstrip("-.")}
    if spec.get("hostNetwork"):
        found.add(spec.get("nodeName"))
    for container in all_containers(spec):
        env: dict[str, str] = {}
        for each in container.get("env", ()):
            field = each.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            env[each["name"]] = fields.get(field) or _expand(each.get("value", ""), env)
        found.add(env.get("BOARDREADYOPS_WORKER_ID", "")[:128])
    return tuple(sorted(name for name in found if name and name != metadata["name"]))


def _expand(text: str, env: dict[str, str]) -> str:
    return re.sub(r"\$\((\w+)\)", lambda found: env.get(found[1], found[0]), text)


def _trouble(statuses: list[Json], conditions: dict[str, Json]) -> str | None:
    """Why one of our pods does not work. A runtime's messages may quote paths, so they stay out."""
    scheduled = conditions.get("PodScheduled", {})
    if scheduled.get("reason") == "Unschedulable":
        return f"it cannot be scheduled: {scheduled.get('message', '')}"
    for each in statuses:
        waiting, end = each["state"].get("waiting"), each["state"].get("terminated")
        if waiting and waiting.get("reason") not in _STARTING:
            return f"container {each['name']} is waiting: {waiting.get('reason')}"
        if end and end["exitCode"]:
            exited = f"container {each['name']} exited with {end['exitCode']} ({end.get('reason')})"
            return _preflight_report(end.get("message", "")) or exited
    return None


def _preflight_report(log: str) -> str | None:
    for line in reversed(log.splitlines()):
        try:
            return " ".join(f"{p['reason']}: {p['message']}" for p in json.loads(line)["problems"])
        except (ValueError, KeyError, TypeError):
            continue
    return None


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
