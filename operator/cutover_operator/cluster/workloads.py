"""What a workload's object shows: its pods, its size, and who else has a say in it."""

import re
from collections.abc import Sequence
from datetime import datetime

from cutover_operator import names
from cutover_operator.cluster import kinds, templates
from cutover_operator.cluster.kinds import Kind, Stop
from cutover_operator.cluster.pods import all_containers, read_containers
from cutover_operator.cluster.views import Preflight, Workers, Workload
from cutover_operator.resources.base import Json
from cutover_operator.resources.plan import Manager, Requirement
from cutover_operator.resources.spec import WorkloadRef

_DENIED = "The lock denies the pods, so the cutover goes on."
_GITOPS = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "meta.helm.sh/release-name": "Helm",
}
_TERM = re.compile(r"(!)?([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([^)]*)\))?")


_ADDED_TO_A_JOB = ("controller-uid", "job-name")


def read_workload(
    ref: WorkloadRef, body: Json, scale: Json | None = None, autoscalers: Sequence[Json] = ()
) -> Workload:
    """`scale` is the scale subresource, for a kind that Kubernetes does not ship."""
    kind, spec, template = kinds.of(ref), body.get("spec", {}), template_of(ref, body)
    pod, labels = template.get("spec", {}), template.get("metadata", {}).get("labels", {})
    replicas = scale["spec"].get("replicas", 0) if scale else _replicas(kind, spec, pod)
    return Workload(
        ref=str(ref),
        replicas=replicas,
        wants_pods=bool(replicas) and _has_work(kind, body.get("status", {})),
        labels=labels,
        version=body["metadata"]["resourceVersion"],
        selector=sorted(_selector(kind, spec, labels, scale), key=lambda r: (r.key, r.operator)),
        images=sorted(
            {
                container["image"]
                for container in all_containers(pod | {"ephemeralContainers": []})
                if "image" in container
            }
        ),
        containers=read_containers(pod),
        managers=[*_autoscalers_of(ref, autoscalers), *_gitops_tools(body["metadata"])][:16],
        scaled_by=_scaled_by(body["metadata"]),
        loses_claims=bool(spec.get("volumeClaimTemplates"))
        and spec.get("persistentVolumeClaimRetentionPolicy", {}).get("whenScaled") == "Delete",
    )


def read_workers(body: Json) -> Workers:
    metadata, status, desired = body["metadata"], body.get("status", {}), body["spec"]["replicas"]
    ready, updated = status.get("readyReplicas", 0), status.get("updatedReplicas", 0)
    seen = status.get("observedGeneration") == metadata["generation"]
    written = metadata.get("annotations", {}).get(names.GENERATION_ANNOTATION)
    troubles = {
        each["type"]: each.get("message")
        for each in status.get("conditions", ())
        if (each["type"], each["status"]) in (("ReplicaFailure", "True"), ("Progressing", "False"))
    }
    return Workers(
        revision=templates.revision_of(body) if written == str(metadata["generation"]) else None,
        desired=desired,
        ready=ready,
        updated=updated,
        rolled_out=seen and desired == ready == updated == status.get("replicas", 0),
        trouble=troubles.get("ReplicaFailure") or troubles.get("Progressing"),
        pods=status.get("replicas", 0),
    )


def read_preflight(body: Json) -> Preflight:
    status = body.get("status", {})
    return Preflight(
        uid=body["metadata"]["uid"],
        revision=templates.revision_of(body),
        created_at=datetime.fromisoformat(body["metadata"]["creationTimestamp"]),
        succeeded=bool(status.get("succeeded")),
        failed=bool(status.get("failed")),
    )


def parse_selector(text: str) -> list[Requirement]:
    """A label selector as a scale subresource writes it. Empty if any part is not understood."""
    found = []
    for part in re.split(r",(?![^(]*\))", text):
        if not (term := _TERM.fullmatch(part.strip())):
            return []
        absent, key, equality, value, membership, values = term.groups()
        if equality or membership:
            listed = [value] if equality else sorted(each.strip() for each in values.split(","))
            negated = equality == "!=" or membership == "notin"
            found.append(Requirement(key=key, operator="NotIn" if negated else "In", values=listed))
        else:
            found.append(Requirement(key=key, operator="DoesNotExist" if absent else "Exists"))
    return found


def template_of(ref: WorkloadRef, body: Json) -> Json:
    if kinds.of(ref).stop is Stop.DELETE:
        return body
    spec = body.get("spec", {})
    template = spec.get("jobTemplate", {}).get("spec", spec).get("template")
    return template if isinstance(template, dict) else {}


def _replicas(kind: Kind, spec: Json, pod: Json) -> int:
    if kind.stop is Stop.NODE_SELECTOR:
        return int(names.NO_NODE_LABEL not in pod.get("nodeSelector", {}))
    return int(spec.get("replicas", not spec.get("suspend")))


def _has_work(kind: Kind, status: Json) -> bool:
    ended = any(
        each.get("type") in ("Complete", "Failed") and each.get("status") == "True"
        for each in status.get("conditions", ())
    )
    return kind.stop is not Stop.DELETE and not ended and status.get("desiredNumberScheduled") != 0


def _selector(kind: Kind, spec: Json, labels: Json, scale: Json | None) -> list[Requirement]:
    if scale:
        return parse_selector(scale.get("status", {}).get("selector", ""))
    selector = spec.get("selector", {})
    if kind.stop is Stop.SUSPEND:
        # A Job's own selector is its uid, which is new each time that it is applied.
        own = {key: text for key, text in labels.items() if not key.endswith(_ADDED_TO_A_JOB)}
        selector = {"matchLabels": own}
    elif selector.keys().isdisjoint({"matchLabels", "matchExpressions"}):
        selector = {"matchLabels": selector}
    return requirements(selector)


def requirements(selector: Json) -> list[Requirement]:
    return [
        Requirement(key=key, operator="In", values=[value])
        for key, value in selector.get("matchLabels", {}).items()
    ] + [Requirement.model_validate(each) for each in selector.get("matchExpressions", ())]


def _autoscalers_of(ref: WorkloadRef, autoscalers: Sequence[Json]) -> list[Manager]:
    effects = {
        "HorizontalPodAutoscaler": "It leaves a workload at zero alone. Delete it afterwards.",
        "ScaledObject": f"KEDA will scale the workload up again. {_DENIED} Delete it afterwards.",
    }
    return [
        Manager(name=f"{each['kind']}/{each['metadata']['name']}", effect=effects[each["kind"]])
        for each in autoscalers
        for target in [each["spec"]["scaleTargetRef"]]
        if (target.get("kind", "Deployment"), target["name"]) == (ref.kind, ref.name)
    ]


def _gitops_tools(metadata: Json) -> list[Manager]:
    marks = metadata.get("labels", {}) | metadata.get("annotations", {})
    tools = {tool: marks[key].partition(":")[0] for key, tool in _GITOPS.items() if key in marks}
    if any(each["manager"].startswith("argocd") for each in metadata.get("managedFields", ())):
        tools.setdefault("Argo CD", marks.get("app.kubernetes.io/instance", "application"))
    for owner in metadata.get("ownerReferences", ()):
        tools[owner["kind"]] = owner["name"]
    effect = f"It may restore the workload. {_DENIED} Remove the workload from it afterwards."
    return [Manager(name=f"{tool}/{name}", effect=effect) for tool, name in tools.items()]


def _scaled_by(metadata: Json) -> str | None:
    """Of the other field managers, the one that set the count, or else the last to write."""
    writers = [
        (bool({"f:replicas", "f:suspend"} & spec.keys()), each.get("time", ""), each["manager"])
        for each in metadata.get("managedFields", ())
        if (spec := each.get("fieldsV1", {}).get("f:spec"))
        if each["manager"] != names.FIELD_MANAGER
    ]
    return str(max(writers)[2]) if writers else None
