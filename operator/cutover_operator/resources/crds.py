"""Turns the models into CustomResourceDefinitions."""

from copy import deepcopy

import yaml

from cutover_operator import names
from cutover_operator.resources.base import Json, Model
from cutover_operator.resources.signoff import SignoffSpec
from cutover_operator.resources.spec import CutoverSpec
from cutover_operator.resources.status import CutoverStatus

# The name is a label's value, and part of the names of a Job and a Deployment.
_MAX_NAME = 48
_HEADER = "# Generated from the models by `make manifests`. Do not edit.\n"


def render() -> dict[str, str]:
    """Each file's name and text."""
    return {
        f"{crd['spec']['names']['plural']}.yaml": _HEADER
        + yaml.safe_dump(crd, sort_keys=False, width=100)
        for crd in (_cutovers(), _signoffs())
    }


def _cutovers() -> Json:
    spec = _schema_of(CutoverSpec)
    workload = spec["properties"]["oldWorkers"]["properties"]["workloads"]["items"]
    workload["properties"]["allowWithEnv"] |= _rules(
        ("self.all(name, name.matches('^[A-Za-z_][-.A-Za-z0-9_]*$'))", "keys must name variables")
    )
    status = _schema_of(CutoverStatus) | {"default": {"observedGeneration": -1}}
    schema = {
        "description": "Replaces unfenced deletion workers with fenced ones, with proof.",
        "properties": {"spec": spec, "status": status},
        **_rules(
            (
                f"size(self.metadata.name) <= {_MAX_NAME}",
                f"metadata.name may have at most {_MAX_NAME} characters",
            )
        ),
    }
    columns = [
        _column("Phase", ".status.phase"),
        _column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        _column("Blocker", ".status.blockers[0].reason"),
        _column("Workers", ".status.workers.ready", "integer"),
        _column("Queue", ".status.deletion.dueJobs", "integer"),
        _column("Attempt", ".status.attempt", "integer") | {"priority": 1},
        _column("Digest", ".status.planDigest") | {"priority": 1},
    ]
    scale = {
        "specReplicasPath": ".spec.newWorkers.replicas",
        "statusReplicasPath": ".status.workers.replicas",
        "labelSelectorPath": ".status.workers.selector",
    }
    version: Json = {"subresources": {"status": {}, "scale": scale}}
    return _definition("DeletionCutover", names.CUTOVERS, "cutover", schema, columns, version)


def _signoffs() -> Json:
    spec = _schema_of(SignoffSpec) | _rules(
        ("self == oldSelf", "a sign-off cannot be changed"),
        ("has(self.host) == (self.type == 'HostStopped')", "host goes with type HostStopped"),
        ("!has(self.workers) || has(self.host)", "workers goes with type HostStopped"),
        (
            "has(self.podName) == (self.type == 'PodStopped')"
            " && has(self.podUid) == has(self.podName)",
            "podName and podUid go with type PodStopped",
        ),
    )
    schema = {
        "description": "One person's immutable word on one attempt of a DeletionCutover.",
        "properties": {"spec": spec},
    }
    columns = [
        _column("Cutover", ".spec.cutoverName"),
        _column("Type", ".spec.type"),
        _column("Signer", ".spec.signer"),
        _column("Attempt", ".spec.attempt", "integer"),
    ]
    return _definition("CutoverSignoff", names.SIGNOFFS, "signoff", schema, columns, {})


def _definition(
    kind: str, plural: str, short: str, schema: Json, columns: list[Json], version: Json
) -> Json:
    age = _column("Age", ".metadata.creationTimestamp", "date")
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{names.GROUP}",
            # Deleting a CRD deletes its objects, which are evidence and own the workers.
            "annotations": {
                "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
                "kustomize.toolkit.fluxcd.io/prune": "disabled",
            },
        },
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "plural": plural,
                "singular": kind.lower(),
                "shortNames": [short, f"{short}s"],
            },
            "versions": [
                {
                    "name": names.VERSION,
                    "served": True,
                    "storage": True,
                    **version,
                    "additionalPrinterColumns": [*columns, age],
                    "schema": {
                        "openAPIV3Schema": {"type": "object", "required": ["spec"], **schema}
                    },
                }
            ],
        },
    }


def _column(name: str, path: str, kind: str = "string") -> Json:
    return {"name": name, "type": kind, "jsonPath": path}


def _rules(*rules: tuple[str, str]) -> Json:
    return {"x-kubernetes-validations": [{"rule": rule, "message": text} for rule, text in rules]}


def _schema_of(model: type[Model]) -> Json:
    schema = model.model_json_schema()
    return _structural(schema, schema.pop("$defs", {}))


def _structural(node: Json, definitions: Json) -> Json:
    """Kubernetes takes no $ref, no null type and no untyped map."""
    node = {k: deepcopy(v) for k, v in node.items() if k != "title" and v is not None}
    if "anyOf" in node:
        choice = next(each for each in node.pop("anyOf") if each.get("type") != "null")
        return _structural(choice | node, definitions)
    if "$ref" in node:
        return _structural(definitions[node.pop("$ref").rpartition("/")[2]] | node, definitions)
    if "properties" in node:
        node["properties"] = {
            name: _structural(field, definitions) for name, field in node["properties"].items()
        }
    if isinstance(node.get("additionalProperties"), bool) and node.pop("additionalProperties"):
        node["x-kubernetes-preserve-unknown-fields"] = True
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural(node[key], definitions)
    if node.get("format") == "date-time":
        node["maxLength"] = 64
    return node
