"""A DeletionCutover drafted from what the old workers run with today."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from cutover_operator import names
from cutover_operator.cluster import lookup, templates
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.lookup import Workload
from cutover_operator.errors import Failure
from cutover_operator.resources.base import Json
from cutover_operator.resources.spec import CutoverSpec

_URL = "DATABASE_URL"
_ROOT = "ARTIFACT_STORAGE_ROOT"
_PLACEMENT = ("imagePullSecrets", "nodeSelector", "tolerations")
_STAYS_DOWN = (
    "the old workloads will stay down for good. If they also serve webhooks, as BoardReadyOps's "
    "worker does, pass --hand-back."
)

# Gives the data of one of the namespace's "secrets" or "configmaps".
Read = Callable[[str, str], Json]


@dataclass(frozen=True)
class Choices:
    image: str
    hosts: list[str]
    name: str | None = None
    secret: str | None = None
    storage_root: str | None = None
    migration_secret: str | None = None
    hand_back: bool = False


@dataclass(frozen=True)
class Setup:
    """Where one old workload finds its files and its database, and who it runs as."""

    claim: str
    sub_path: str
    secret: Json
    pod_spec: Json
    container: Json


def draft(api: Api, typed: list[str], choices: Choices) -> tuple[Json, list[str]]:
    """The manifest, and what its author must check because no tool can."""

    def read(resource: str, name: str) -> Json:
        body = api.find("Secret" if resource == "secrets" else "ConfigMap", name) or {}
        return dict(body.get("data", {}))

    by_name = {str(each.ref): each for each in (lookup.get(api, name) for name in typed)}
    old = list(by_name.values())
    setup = shared_setup(old, choices, read)
    others = [each for each in lookup.writers(api, setup.claim) if str(each.ref) not in by_name]
    manifest = build(api.namespace, old, others, setup, choices)
    return manifest, cautions(setup, others) + [_STAYS_DOWN] * (not choices.hand_back)


def shared_setup(old: list[Workload], choices: Choices, read: Read) -> Setup:
    setups = {str(workload.ref): _setup(workload, choices, read) for workload in old}
    _agree("volume", {ref: (each.claim, each.sub_path) for ref, each in setups.items()})
    _agree("database Secret", {ref: each.secret for ref, each in setups.items()})
    return next(iter(setups.values()))


def build(
    namespace: str, old: list[Workload], others: list[Workload], setup: Setup, choices: Choices
) -> Json:
    overlay = _overlay(setup)
    database = {"secretKeyRef": setup.secret}
    if choices.migration_secret:
        database["migrationSecretKeyRef"] = _typed_secret(choices.migration_secret)
    spec = {
        "database": database,
        "storage": {
            "claimName": setup.claim,
            "otherWriters": [each.ref.to_json() for each in others],
        },
        "oldWorkers": {
            "workloads": [each.ref.to_json() | _exception(choices) for each in old],
            "externalHosts": list(dict.fromkeys(choices.hosts)),
        },
        "newWorkers": {"image": choices.image, "replicas": 2}
        | ({"podTemplate": {"spec": overlay}} if overlay else {}),
    }
    CutoverSpec.model_validate(spec)
    return {
        "apiVersion": names.API_VERSION,
        "kind": "DeletionCutover",
        "metadata": {"name": choices.name or setup.claim, "namespace": namespace},
        "spec": spec,
    }


def cautions(setup: Setup, others: list[Workload]) -> list[str]:
    found = []
    for writer in others:
        if _program(setup.container) in map(_program, writer.pod_spec["containers"]):
            found.append(f"{writer.ref} runs the old worker's image and command. Is it one?")
        found.append(f"{writer.ref} can write the volume, and is listed as never deleting from it.")
    if "runAsUser" not in _identity(setup):
        found.append("the old worker's uid is its image's. The new workers will run as 1000.")
    return found


def _exception(choices: Choices) -> Json:
    """With a blank root the old worker takes no deletion job."""
    return {"allowWithEnv": {_ROOT: ""}} if choices.hand_back else {}


def _setup(workload: Workload, choices: Choices, read: Read) -> Setup:
    for container in workload.pod_spec["containers"]:
        root = choices.storage_root or _value(container, _ROOT, read) or names.STORAGE_ROOT
        if place := _claim_at(PurePosixPath(root), container, workload.pod_spec):
            paths = (PurePosixPath(mount["mountPath"]) for mount in container["volumeMounts"])
            if any(PurePosixPath(root) in path.parents for path in paths):
                raise Failure(
                    f"{workload.ref} has another mount below its {_ROOT}, whose files the new "
                    "workers would take for erased; write the cutover by hand, with that mount "
                    "in newWorkers.podTemplate"
                )
            secret = _typed_secret(choices.secret) if choices.secret else _secret(container, read)
            if secret is None:
                raise Failure(
                    f"{workload.ref} does not take {_URL} from a Secret; "
                    "put the URL in one, and pass --secret NAME[:KEY]"
                )
            return Setup(*place, secret, workload.pod_spec, container)
    raise Failure(
        f"{workload.ref} mounts no shared, writable PersistentVolumeClaim at its {_ROOT}; "
        "if the root is set elsewhere, pass --storage-root PATH"
    )


def _claim_at(root: PurePosixPath, container: Json, pod_spec: Json) -> tuple[str, str] | None:
    """The claim that holds the root, and the root's place within it."""
    mounts = [m for m in container.get("volumeMounts", []) if root.is_relative_to(m["mountPath"])]
    mount = max(mounts, key=lambda each: len(PurePosixPath(each["mountPath"]).parts), default=None)
    if mount is None or mount.get("readOnly") or mount.get("subPathExpr"):
        return None
    volumes = {volume["name"]: volume for volume in pod_spec.get("volumes", [])}
    claim = volumes.get(mount["name"], {}).get("persistentVolumeClaim")
    if claim is None or claim.get("readOnly"):
        return None
    inside = PurePosixPath(mount.get("subPath", ""), root.relative_to(mount["mountPath"]))
    return claim["claimName"], "/".join(inside.parts)


def _source(container: Json, variable: str, read: Read) -> Json:
    """The variable as an `env` entry. The last source wins, and `env` beats `envFrom`."""
    for entry in reversed(container.get("env", [])):
        if entry["name"] == variable:
            return dict(entry)
    for source in reversed(container.get("envFrom", [])):
        prefix = source.get("prefix", "")
        kind = "secret" if "secretRef" in source else "configMap"
        name, key = source[f"{kind}Ref"]["name"], variable.removeprefix(prefix)
        if variable.startswith(prefix) and key in read(f"{kind.lower()}s", name):
            return {"valueFrom": {f"{kind}KeyRef": {"name": name, "key": key}}}
    return {}


def _value(container: Json, variable: str, read: Read) -> str | None:
    entry = _source(container, variable, read)
    if ref := entry.get("valueFrom", {}).get("configMapKeyRef"):
        return read("configmaps", ref["name"]).get(ref["key"])
    if ref := entry.get("valueFrom", {}).get("secretKeyRef"):
        return base64.b64decode(read("secrets", ref["name"]).get(ref["key"], "")).decode()
    return entry.get("value")


def _secret(container: Json, read: Read) -> Json | None:
    ref = _source(container, _URL, read).get("valueFrom", {}).get("secretKeyRef")
    return {"name": ref["name"], "key": ref["key"]} if ref else None


def _typed_secret(typed: str) -> Json:
    name, _, key = typed.partition(":")
    return {"name": name, "key": key or _URL}


def _agree(what: str, by_workload: Mapping[str, object]) -> None:
    (first, expected), *rest = by_workload.items()
    for other, found in rest:
        if found != expected:
            raise Failure(f"{first} and {other} differ in their {what}, and a cutover has one")


def _overlay(setup: Setup) -> Json:
    spec = {field: setup.pod_spec[field] for field in _PLACEMENT if setup.pod_spec.get(field)}
    if nodes := setup.pod_spec.get("affinity", {}).get("nodeAffinity"):
        spec["affinity"] = {"nodeAffinity": nodes}
    if identity := _identity(setup):
        spec["securityContext"] = identity
    if setup.sub_path:
        mount = {"name": templates.VOLUME, "subPath": setup.sub_path}
        spec["containers"] = [{"name": names.WORKER_CONTAINER, "volumeMounts": [mount]}]
    return spec


def _identity(setup: Setup) -> Json:
    context = setup.pod_spec.get("securityContext", {}) | setup.container.get("securityContext", {})
    identity = {key: context[key] for key in ("runAsUser", "runAsGroup") if key in context}
    if identity.get("runAsUser") == 0:
        identity["runAsNonRoot"] = False
    # As a plain group, an fsGroup gives the same access and makes the kubelet change no file.
    groups = [*context.get("supplementalGroups", []), context.get("fsGroup")]
    if known := sorted({group for group in groups if group is not None}):
        identity["supplementalGroups"] = known
    return identity


def _program(container: Json) -> list[object]:
    return [container.get(field) for field in ("image", "command", "args")]
