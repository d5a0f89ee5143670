"""A release of the Helm chart for one namespace, so that tests cannot disturb each other."""

import json
from contextlib import suppress
from functools import cache, cached_property

import yaml

from hack.cluster.api import ApiError, is_ready
from hack.manifests import NAMESPACE, render
from hack.release import files

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
NAMESPACE_MANIFEST = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {"name": NAMESPACE, "labels": RESTRICTED},
}
PLACEHOLDER = "release-placeholder"
# Each copy takes seconds to compile, so releases share one that matches in all namespaces.
LOCK_POLICY = "shared-old-workers"


class Operator:
    namespace = NAMESPACE

    def __init__(self, stage, name, values):
        self.name = name
        self.api = stage.cluster.api.within(NAMESPACE)
        self._cluster = stage.cluster
        self._chart = stage.release.folder / files.CHART
        self._values = values
        self._installed = []

    @cached_property
    def objects(self):
        # On the control plane, so that a test may lose the other node.
        here = {"kubernetes.io/hostname": self._cluster.control_plane}
        values = {"watchNamespaces": [PLACEHOLDER], "nodeSelector": here} | self._values
        rendered = _render(self._chart, json.dumps(values, sort_keys=True))
        rendered = rendered.replace(f"{PLACEHOLDER}-old-workers-{PLACEHOLDER}", LOCK_POLICY)
        objects = json.loads(rendered.replace(PLACEHOLDER, self.name))
        for body in filter(_is_shared, objects):
            body["metadata"] = {"name": LOCK_POLICY}
            body["spec"].get("matchConstraints", {}).pop("namespaceSelector", None)
        return objects

    @property
    def deployment(self):
        return next(body for body in self.objects if body["kind"] == "Deployment")

    @property
    def labels(self):
        return self.deployment["spec"]["selector"]["matchLabels"]

    def install(self, skip=lambda body: False):
        for body in self.objects:
            if not skip(body):
                self.api.apply(body)
                if body not in self._installed and not _is_shared(body):
                    self._installed.append(body)

    def uninstall(self):
        """Unlike `helm uninstall`, this takes the release's guard policy too."""
        if self._installed:
            with suppress(ApiError):
                self.api.delete("Deployment", self.name)
            self.api.delete("Pod", None, grace=0, labels=self.labels)
        while self._installed:
            body = self._installed.pop()
            api = self.api.within(body["metadata"].get("namespace", NAMESPACE))
            api.discard(body["kind"], body["metadata"]["name"])

    def remove_lock_policy(self):
        """For everyone, until the next `install`: the scenario must be exclusive."""
        for body in filter(_is_shared, self.objects):
            self.api.discard(body["kind"], LOCK_POLICY)

    def pods(self):
        return self.api.list("Pod", self.labels)

    def wait_ready(self):
        return self.api.wait("Pod", is_ready, labels=self.labels)

    def kill(self):
        """SIGKILL the process, and delete its pod so that the next starts with no back-off."""
        for pod in self.pods():
            self._cluster.signal_pod(pod, "SIGKILL")
            self.api.discard("Pod", pod["metadata"]["name"], grace=0)

    def logs(self):
        return "".join(self.api.logs(pod) for pod in self.pods())


def _is_shared(body):
    return body["metadata"]["name"] == LOCK_POLICY


@cache
def _render(chart, values):
    """Helm is slow under emulation, so each set of values is rendered once, for any name."""
    documents = yaml.safe_load_all(render(json.loads(values), chart=chart, release=PLACEHOLDER))
    return json.dumps([document for document in documents if document])
