"""The new workers' pod template, and the Deployment and preflight Job made from it."""

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from cutover_operator import names
from cutover_operator.resources.base import Json
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.spec import PodTemplate, SecretKeyRef

VOLUME = "artifacts"
# The image's group, and that of the Node image which the old workers are built on.
_GID = 1000
_DRAIN_SECONDS = 60
# How long the network may wait for a sidecar.
_SIDECAR_SECONDS = 30
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")


@dataclass(frozen=True)
class Outline:
    """What the plan and its checks need to know of the new workers' pods."""

    labels: dict[str, str]
    sidecar_images: list[str]
    images_with_a_volume: set[str]


def outline(cutover: DeletionCutover) -> Outline:
    template = pod_template(cutover)
    containers = [*template["spec"]["containers"], *template["spec"].get("initContainers", ())]
    return Outline(
        labels=template["metadata"]["labels"],
        sidecar_images=sorted({str(each.get("image")) for each in containers[1:]}),
        images_with_a_volume={each.get("image") for each in containers if each.get("volumeMounts")},
    )


def pod_template(cutover: DeletionCutover) -> Json:
    """The defaults under the author's overlay, which cannot change the image or the command."""
    workers = cutover.spec.new_workers
    overlay = (workers.pod_template or PodTemplate()).to_json()
    program = {
        "name": names.WORKER_CONTAINER,
        "image": workers.image,
        "command": ["unlink-worker"],
        "args": ["run"],
    }
    fixed = {
        "metadata": {"labels": names.pod_labels(cutover.metadata.name, "worker")},
        "spec": {"containers": [program]},
    }
    template: Json = _merge(_merge(_defaults(cutover), overlay), fixed)
    if "runAsUser" in (identity := template["spec"].get("securityContext", {})):
        # A runtime would otherwise put a user that the image does not know in root's group.
        identity.setdefault("runAsGroup", _GID)
    return template


def one_off_template(
    cutover: DeletionCutover, role: names.Role, command: list[str], *, migration_login: bool = False
) -> Json:
    """A pod that runs one command with the workers' volume, user and login, on any node."""
    status = cutover.status.model_copy(update={"colocate_with": None})
    cutover = cutover.model_copy(update={"status": status})
    database = cutover.spec.database
    changes: Json = {"name": names.WORKER_CONTAINER, "command": command, "args": None}
    changes |= dict.fromkeys((*_PROBES, "ports"))
    if migration_login and database.migration_secret_key_ref:
        changes["env"] = [_from_secret("DATABASE_URL", database.migration_secret_key_ref)]
    overlay = {
        "metadata": {"labels": names.pod_labels(cutover.metadata.name, role)},
        "spec": {"restartPolicy": "Never", "containers": [changes]},
    }
    template: Json = _merge(pod_template(cutover), overlay)
    return template


def deployment(cutover: DeletionCutover, login: str = "") -> Json:
    """A new `login` replaces the pods, which read their Secret only when they start."""
    annotated = {"metadata": {"annotations": {names.LOGIN_ANNOTATION: login}}}
    name, template = cutover.metadata.name, _merge(pod_template(cutover), annotated)
    # A volume that is on one node can follow the new pods only once the others have gone.
    unavailable = "100%" if cutover.status.colocate_with else 0
    spec = {
        "replicas": cutover.spec.new_workers.replicas,
        "selector": {"matchLabels": names.pod_labels(name, "worker")},
        "strategy": {"rollingUpdate": {"maxUnavailable": unavailable}},
        "template": template,
    }
    revision = workers_revision(cutover, login)
    metadata = _metadata(cutover, names.workers_name(name), template, revision)
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def budget(cutover: DeletionCutover) -> Json:
    labels = names.pod_labels(cutover.metadata.name, "worker")
    metadata = {
        "name": names.workers_name(cutover.metadata.name),
        "labels": labels,
        "ownerReferences": [owner_reference(cutover)],
    }
    spec = {
        "selector": {"matchLabels": labels},
        "maxUnavailable": 1,
        # An outage of the database makes every worker unready, and must not stall a drain.
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    return kind | {"metadata": metadata, "spec": spec}


def preflight_job(cutover: DeletionCutover, node: str | None, login: str = "") -> Json:
    """`node` is where a ReadWriteOnce volume is attached now."""
    template = placed(_preflight_template(cutover), node)
    # A failure's report then shows in the pod's status, so the operator reads no log.
    template["spec"]["containers"][0]["terminationMessagePolicy"] = "FallbackToLogsOnError"
    name = names.preflight_name(cutover.metadata.name)
    metadata = _metadata(cutover, name, template, preflight_revision(cutover, login))
    spec = {"backoffLimit": 0, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def placed(template: Json, node: str | None) -> Json:
    if not node:
        return template
    # Whatever spreads the workers apart would keep this pod from standing beside one.
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    affinity = {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [term]}}}
    spec = template["spec"] | {"affinity": affinity, "topologySpreadConstraints": []}
    return template | {"spec": spec}


def sample_pod(cutover: DeletionCutover, name: str, labels: dict[str, str]) -> Json:
    """For a dry run. It is a new worker's, so that the cluster's other policies admit it."""
    template, owner = pod_template(cutover), owner_reference(cutover)
    owner |= {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    metadata = template["metadata"] | {"name": name, "labels": labels, "ownerReferences": [owner]}
    return template | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}


def workers_revision(cutover: DeletionCutover, login: str = "") -> str:
    replicas = cutover.spec.new_workers.replicas
    return _revision([pod_template(cutover), replicas, cutover.metadata.uid, login])


def preflight_revision(cutover: DeletionCutover, login: str = "") -> str:
    """Before approval it stands for the pod alone, and afterwards for the attempt too."""
    status = cutover.status
    attempt = status.database_identity and [status.plan_digest, status.attempt]
    return _revision([_preflight_template(cutover), attempt, cutover.metadata.uid, login])


def _preflight_template(cutover: DeletionCutover) -> Json:
    command = ["unlink-worker", "preflight", "--json", f"--patience={_SIDECAR_SECONDS}"]
    if plan := cutover.status.plan:
        command.append(f"--database={plan.terms.database_identity}")
    if not cutover.status.database_identity:
        command.append("--before-prepare")
    return one_off_template(cutover, "preflight", command)


def revision_of(body: Json) -> str | None:
    revision: str | None = body["metadata"].get("annotations", {}).get(names.REVISION_ANNOTATION)
    return revision


def owner_reference(cutover: DeletionCutover) -> Json:
    return {
        "apiVersion": names.API_VERSION,
        "kind": "DeletionCutover",
        "name": cutover.metadata.name,
        "uid": cutover.metadata.uid,
        "controller": True,
    }


def _revision(content: object) -> str:
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _metadata(cutover: DeletionCutover, name: str, template: Json, revision: str) -> Json:
    return {
        "name": name,
        "labels": template["metadata"]["labels"],
        "annotations": {names.REVISION_ANNOTATION: revision},
        "ownerReferences": [owner_reference(cutover)],
    }


def _defaults(cutover: DeletionCutover) -> Json:
    claim = {"claimName": cutover.spec.storage.claim_name}
    container = {
        "name": names.WORKER_CONTAINER,
        "env": _env(cutover),
        "ports": [{"name": "health", "containerPort": names.WORKER_PORT}],
        "readinessProbe": _probe("ready", period=1),
        "livenessProbe": _probe("live", period=10) | {"failureThreshold": 6},
        "resources": {"requests": {"cpu": "50m", "memory": "96Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": VOLUME, "mountPath": names.STORAGE_ROOT}],
    }
    return {
        "metadata": {"labels": {"app.kubernetes.io/name": "unlink-worker"}},
        "spec": {
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": _DRAIN_SECONDS,
            # No fsGroup: the kubelet would change the owner of every file on the volume.
            # No user: the image has one, and some clusters assign their own.
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
            "volumes": [{"name": VOLUME, "persistentVolumeClaim": claim}],
            "affinity": _affinity(cutover),
        },
    }


def _affinity(cutover: DeletionCutover) -> Json:
    """Beside whoever keeps a volume on its one node. With any other volume, apart if they can."""
    peers = cutover.status.colocate_with
    labels = peers or names.pod_labels(cutover.metadata.name, "worker")
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
    if peers:
        return {"podAffinity": {_REQUIRED: [term]}}
    return {"podAntiAffinity": {_PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}}


def _env(cutover: DeletionCutover) -> list[Json]:
    database = cutover.spec.database
    env = [
        _from_secret("DATABASE_URL", database.secret_key_ref),
        {"name": "ARTIFACT_STORAGE_ROOT", "value": names.STORAGE_ROOT},
        {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        {"name": "BOARDREADYOPS_WORKER_ID", "value": "$(POD_NAME):$(NODE_NAME)"},
    ]
    if database.ca_secret_key_ref:
        env.append(_from_secret("DATABASE_CA_PEM", database.ca_secret_key_ref))
    return env


def _from_secret(name: str, ref: SecretKeyRef) -> Json:
    return {"name": name, "valueFrom": {"secretKeyRef": ref.to_json()}}


def _probe(health: str, period: int) -> Json:
    get = {"path": f"/health/{health}", "port": "health"}
    return {"httpGet": get, "periodSeconds": period, "timeoutSeconds": 3}


def _merge(base: Any, overlay: Any, field: str = "") -> Any:
    """Maps merge, null removes, lists of named items merge by name, and all else is replaced."""
    if isinstance(base, dict) and isinstance(overlay, dict):
        merged = base | {key: _merge(base.get(key), value, key) for key, value in overlay.items()}
        return {key: value for key, value in merged.items() if value is not None}
    if not (_is_named_list(base) and _is_named_list(overlay)):
        return overlay
    items = list(base)
    for item in overlay:
        index = next((i for i, old in enumerate(base) if old["name"] == item["name"]), None)
        if index is None or items[index] is not base[index]:
            items.append(item)
        else:
            # A variable or a volume has one source, so a new one must displace the old.
            items[index] = item if field in ("env", "volumes") else _merge(base[index], item)
    return items


def _is_named_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(i, dict) and "name" in i for i in value)
