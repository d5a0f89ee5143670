"""One namespace of the Kubernetes API, by kind."""

from collections.abc import Iterator
from typing import Any

from cutover_operator import kube, names
from cutover_operator.decision.matching import BUILT_IN
from cutover_operator.models.base import Json
from cutover_operator.models.spec import WorkloadRef

_KINDS = BUILT_IN | {
    "CutoverSignoff": (names.API_VERSION, names.SIGNOFFS),
    "DeletionCutover": (names.API_VERSION, names.CUTOVERS),
    "Event": ("v1", "events"),
    "HorizontalPodAutoscaler": ("autoscaling/v2", "horizontalpodautoscalers"),
    "LimitRange": ("v1", "limitranges"),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims"),
    "ScaledObject": ("keda.sh/v1alpha1", "scaledobjects"),
    "Secret": ("v1", "secrets"),
}


class UnsupportedKind(Exception):
    pass


class Api:
    def __init__(self, client: kube.Kube, namespace: str) -> None:
        self.client = client
        self.namespace = namespace
        self._plurals: dict[tuple[str, str], str] = {}

    def path(self, kind: str, *segments: str) -> str:
        api_version, plural = _KINDS[kind]
        return kube.path(api_version, self.namespace, plural, *segments)

    def find(self, kind: str, name: str) -> Json | None:
        return self.client.find(self.path(kind, name))

    def items(self, kind: str) -> Iterator[Json]:
        return self.client.items(self.path(kind))

    def create(self, body: Json, **query: Any) -> Json:
        return self._write("POST", self.path(body["kind"]), body, **query)

    def replace(self, body: Json, *subresource: str) -> Json:
        path = self.path(body["kind"], body["metadata"]["name"], *subresource)
        return self._write("PUT", path, body)

    def apply(self, body: Json, **query: Any) -> Json:
        path = self.path(body["kind"], body["metadata"]["name"])
        return self._write("PATCH", path, body, kube.APPLY, force="true", **query)

    def patch(self, path: str, body: Json, content_type: str = kube.MERGE) -> Json:
        return self._write("PATCH", path, body, content_type)

    def delete(self, kind: str, name: str, **preconditions: str) -> None:
        options = {"preconditions": preconditions, "propagationPolicy": "Background"}
        self.client.send("DELETE", self.path(kind, name), options)

    def workload_path(self, ref: WorkloadRef) -> str:
        if ref.kind in BUILT_IN and ref.api_version in (None, BUILT_IN[ref.kind][0]):
            return self.path(ref.kind, ref.name)
        if ref.kind in BUILT_IN:
            raise UnsupportedKind(f"must have apiVersion {BUILT_IN[ref.kind][0]}, or none")
        if not ref.api_version:
            raise UnsupportedKind(f"needs an apiVersion, as it is none of {', '.join(BUILT_IN)}")
        key = ref.api_version, ref.kind
        if key not in self._plurals:
            self._plurals[key] = self._discover(*key)
        return kube.path(ref.api_version, self.namespace, self._plurals[key], ref.name)

    def _discover(self, api_version: str, kind: str) -> str:
        served = (self.client.find(kube.group_path(api_version)) or {}).get("resources", [])
        scalable = {each["name"] for each in served if each["name"].endswith("/scale")}
        for each in served:
            if each["kind"] == kind and f"{each['name']}/scale" in scalable:
                return str(each["name"])
        raise UnsupportedKind(f"is no kind of {api_version} that has a scale subresource")

    def _write(
        self,
        method: str,
        path: str,
        body: Json,
        content_type: str = "application/json",
        **query: Any,
    ) -> Json:
        query["fieldManager"] = names.FIELD_MANAGER
        return self.client.send(method, path, body, content_type, **query)
