"""One namespace of the Kubernetes API, by kind."""

from collections.abc import Iterator

from cutover_operator import names
from cutover_operator.cluster import client
from cutover_operator.cluster.client import Kube, Query
from cutover_operator.cluster.kinds import BUILT_IN, Kind
from cutover_operator.resources.base import Json
from cutover_operator.resources.spec import WorkloadRef

_KINDS = BUILT_IN | {
    kind.name: kind
    for kind in (
        Kind("ConfigMap", "v1", "configmaps"),
        Kind("CutoverSignoff", names.API_VERSION, names.SIGNOFFS),
        Kind("DeletionCutover", names.API_VERSION, names.CUTOVERS),
        Kind("Event", "v1", "events"),
        Kind("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers"),
        Kind("LimitRange", "v1", "limitranges"),
        Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims"),
        Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"),
        Kind("ScaledObject", "keda.sh/v1alpha1", "scaledobjects"),
        Kind("Secret", "v1", "secrets"),
    )
}
_SIGNED: Query = {"fieldManager": names.FIELD_MANAGER}
_DRY_RUN: Query = {**_SIGNED, "dryRun": "All", "fieldValidation": "Strict"}


class UnsupportedKind(Exception):
    pass


class Api:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self.kube = kube
        self.namespace = namespace
        self._discovered: dict[tuple[str, str], Kind] = {}

    def path(self, kind: str | Kind, *segments: str) -> str:
        kind = _KINDS[kind] if isinstance(kind, str) else kind
        return client.path(kind.api_version, self.namespace, kind.plural, *segments)

    def find(self, kind: str, name: str) -> Json | None:
        return self.kube.find(self.path(kind, name))

    def items(self, kind: str) -> Iterator[Json]:
        return self.kube.items(self.path(kind))

    def create(self, body: Json, *, dry_run: bool = False) -> Json:
        query = _DRY_RUN if dry_run else _SIGNED
        return self.kube.send("POST", self.path(body["kind"]), body, query=query)

    def replace(self, body: Json, *subresource: str) -> Json:
        path = self.path(body["kind"], body["metadata"]["name"], *subresource)
        return self.kube.send("PUT", path, body, query=_SIGNED)

    def patch(
        self, path: str, body: Json, content_type: str = client.MERGE, *, dry_run: bool = False
    ) -> Json:
        return self.kube.send("PATCH", path, body, content_type, _DRY_RUN if dry_run else _SIGNED)

    def allows(self, verb: str, resource: str, group: str = "") -> bool:
        asked = {"namespace": self.namespace, "verb": verb, "resource": resource, "group": group}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        review = self.kube.send("POST", path, {"spec": {"resourceAttributes": asked}})
        return bool(review["status"]["allowed"])

    def delete(self, kind: str, name: str, preconditions: Json | None = None) -> None:
        options = {"preconditions": preconditions, "propagationPolicy": "Background"}
        self.kube.send("DELETE", self.path(kind, name), options)

    def workload_path(self, ref: WorkloadRef) -> str:
        if kind := BUILT_IN.get(ref.kind):
            if ref.api_version not in (None, kind.api_version):
                raise UnsupportedKind(f"must have apiVersion {kind.api_version}, or none")
            return self.path(kind, ref.name)
        if not ref.api_version:
            raise UnsupportedKind(f"needs an apiVersion, as it is none of {', '.join(BUILT_IN)}")
        key = ref.api_version, ref.kind
        if key not in self._discovered:
            self._discovered[key] = self._discover(*key)
        return self.path(self._discovered[key], ref.name)

    def _discover(self, api_version: str, kind: str) -> Kind:
        served = (self.kube.find(client.group_path(api_version)) or {}).get("resources", [])
        scalable = {each["name"] for each in served if each["name"].endswith("/scale")}
        for each in served:
            if each["kind"] == kind and f"{each['name']}/scale" in scalable:
                return Kind(kind, api_version, each["name"])
        raise UnsupportedKind(f"is no kind of {api_version} that has a scale subresource")
