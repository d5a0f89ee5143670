"""The new workers' pod template, and the Deployment and preflight Job made from it."""

import json
from hashlib import sha256
from typing import Any

from cutover_operator import names
from cutover_operator.models.base import Json
from cutover_operator.models.cutover import DeletionCutover
from cutover_operator.models.spec import PodTemplate, SecretKeyRef

_VOLUME = "artifacts"
# The image's user, and that of the Node image which the old workers are built on.
_UID = 1000
_DRAIN_SECONDS = 60
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")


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
    return template


def one_off_template(
    cutover: DeletionCutover, role: names.Role, command: list[str], *, migration_login: bool = False
) -> Json:
    """A pod that runs one command with the workers' volume, user and login."""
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


def deployment(cutover: DeletionCutover, endpoint: str = "") -> Json:
    """A new endpoint replaces the pods. Left on a former database, they would see no new hold."""
    annotated = {"metadata": {"annotations": {names.ENDPOINT_ANNOTATION: endpoint}}}
    name = cutover.metadata.name
    spec = {
        "replicas": cutover.spec.new_workers.replicas,
        "selector": {"matchLabels": names.pod_labels(name, "worker")},
        "strategy": {"rollingUpdate": {"maxUnavailable": 0}},
        "template": _merge(pod_template(cutover), annotated),
    }
    revision = workers_revision(cutover, endpoint)
    metadata = _metadata(cutover, names.workers_name(name), "worker", revision)
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def preflight_job(cutover: DeletionCutover, node: str | None) -> Json:
    """`node` is where a ReadWriteOnce volume is attached now."""
    template = one_off_template(cutover, "preflight", ["unlink-worker", "preflight", "--json"])
    if node:
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        affinity = {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [term]}}, "podAffinity": None}
        template = _merge(template, {"spec": {"affinity": affinity}})
    # A failure's report then shows in the pod's status, so the operator reads no log.
    template["spec"]["containers"][0]["terminationMessagePolicy"] = "FallbackToLogsOnError"
    name = names.preflight_name(cutover.metadata.name)
    metadata = _metadata(cutover, name, "preflight", preflight_revision(cutover))
    spec = {"backoffLimit": 0, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def workers_revision(cutover: DeletionCutover, endpoint: str = "") -> str:
    replicas = cutover.spec.new_workers.replicas
    return _revision([pod_template(cutover), replicas, cutover.metadata.uid, endpoint])


def preflight_revision(cutover: DeletionCutover) -> str:
    status = cutover.status
    return _revision(
        [pod_template(cutover), status.plan_digest, status.attempt, cutover.metadata.uid]
    )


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


def _metadata(cutover: DeletionCutover, name: str, role: names.Role, revision: str) -> Json:
    return {
        "name": name,
        "labels": names.pod_labels(cutover.metadata.name, role),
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
        "volumeMounts": [{"name": _VOLUME, "mountPath": names.STORAGE_ROOT}],
    }
    return {
        "metadata": {"labels": {"app.kubernetes.io/name": "unlink-worker"}},
        "spec": {
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": _DRAIN_SECONDS,
            # No fsGroup: the kubelet would change the owner of every file on the volume.
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _UID,
                "runAsGroup": _UID,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            "volumes": [{"name": _VOLUME, "persistentVolumeClaim": claim}],
            "affinity": _beside(cutover.status.colocate_with),
        },
    }


def _beside(labels: dict[str, str] | None) -> Json:
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
    return {"podAffinity": {_REQUIRED: [term]}} if labels else {}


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
