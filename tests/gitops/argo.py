"""Argo CD's real controller and repository server, as processes beside the cluster."""

import os
import socket
from contextlib import ExitStack, contextmanager, suppress

import yaml

from hack.cluster.api import condition
from hack.cluster.shell import background, run, wait_for
from hack.cluster.tools import tool
from tests.support import docs
from tests.support.postgres import free_port
from tests.support.postgres_install import program
from tests.support.scenario.manifests import manifest

NAMESPACE = "argocd"
API_VERSION = "argoproj.io/v1alpha1"
CASCADE = "resources-finalizer.argocd.argoproj.io"
TIMEOUT = 400


class Application:
    """With a repository of its own, synced automatically with self-heal and prune."""

    def __init__(self, api, name, folder):
        self.api, self.name, self.folder = api, name, folder
        run("git", "init", "--initial-branch=main", folder)

    def commit(self, **bodies):
        """Each body becomes the file of that name, and None removes one."""
        for name, body in bodies.items():
            path = self.folder / f"{name}.yaml"
            path.write_text(yaml.safe_dump(body)) if body else path.unlink()
        git = ["git", "-C", self.folder, "-c", "user.name=tests", "-c", "user.email=tests@invalid"]
        run(*git, "add", "--all")
        run(*git, "commit", "--message=Change")
        self.revision = run(*git, "rev-parse", "HEAD").stdout.strip()
        if self.api.find("Application", self.name):
            self.change({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}})

    def create(self, namespace, path=".", settings=None):
        spec = {
            "project": "default",
            "source": {"repoURL": self.folder.as_uri(), "targetRevision": "main", "path": path},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
        }
        body = manifest(API_VERSION, "Application", self.name, spec=spec)
        body["metadata"]["finalizers"] = [CASCADE]
        self.api.create(body)
        self.change(settings or {})
        self.change({"spec": {"syncPolicy": {"automated": {"selfHeal": True, "prune": True}}}})

    def change(self, patch):
        self.api.patch("Application", self.name, patch)

    def wait(self, predicate, what):
        def holds(body):
            with suppress(KeyError):
                return predicate(body["status"])

        return self.api.wait("Application", holds, self.name, what=what, timeout=TIMEOUT)["status"]

    def wait_settled(self, sync="Synced", health="Healthy"):
        def is_settled(status):
            seen = status["sync"]["revision"], status["sync"]["status"], status["health"]["status"]
            has_ended = status["operationState"]["phase"] == "Succeeded"
            return has_ended and seen == (self.revision, sync, health)

        return self.wait(is_settled, f"{self.name} to be {sync} and {health}")

    def delete(self):
        self.api.delete("Application", self.name)

    def abandon(self):
        """Argo CD leaves its objects where they are."""
        if self.api.find("Application", self.name):
            self.change({"metadata": {"finalizers": None}})
            self.api.discard("Application", self.name)

    def wait_gone(self):
        self.api.wait_all("Application", lambda found: not found, self.name, timeout=TIMEOUT)


@contextmanager
def argo_cd(cluster, folder):
    """Yields a maker of applications. The logs are in the folder."""
    api = cluster.api.within(NAMESPACE)
    _configure(api)
    redis, repositories = free_port(), free_port()
    tool("helm")
    env = os.environ | cluster.env | {"ARGOCD_FAKE_IN_CLUSTER": "true", "HOME": str(folder)}
    env |= {"ARGOCD_GPG_ENABLED": "false", "TMPDIR": str(folder), "GOGC": "400"}

    with ExitStack() as running:

        def start(name, *command):
            log = running.enter_context((folder / f"{name}.log").open("w"))
            options = {"env": env | {"ARGOCD_BINARY_NAME": name}, "cwd": folder}
            running.enter_context(background(*command, stdout=log, stderr=log, **options))

        def start_argo(name, *options):
            shared = f"--redis=127.0.0.1:{redis}", f"--metrics-port={free_port()}"
            start(name, tool("argocd"), *shared, *options)

        start("redis", program("redis-server"), "--bind", "127.0.0.1", "--port", str(redis))
        start_argo(
            "argocd-repo-server",
            *("--address=127.0.0.1", "--metrics-address=127.0.0.1", f"--port={repositories}"),
            "--disable-tls",
        )
        wait_for(lambda: _listens(repositories), "Argo CD's repository server")
        start_argo(
            "argocd-application-controller",
            *(f"--repo-server=127.0.0.1:{repositories}", "--repo-server-plaintext"),
            *(f"--namespace={NAMESPACE}", "--persist-resource-health", "--app-resync=20"),
            *("--app-resync-jitter=0", "--self-heal-timeout-seconds=3"),
        )
        yield lambda name: Application(api, name, folder / "repositories" / name)


def _configure(api):
    api.apply(manifest("v1", "Namespace", NAMESPACE))
    for kind in "Application", "AppProject":
        name = api.apply(_definition(kind))["metadata"]["name"]
        api.wait("CustomResourceDefinition", lambda crd: condition(crd, "Established"), name)
    _, health_check = docs.fenced("gitops.md", "yaml", "Argo CD")
    settings = manifest("v1", "ConfigMap", "argocd-cm", data=yaml.safe_load(health_check))
    secret = manifest("v1", "Secret", "argocd-secret", stringData={"server.secretkey": "tests"})
    for body in settings, secret:
        body["metadata"]["labels"] = {"app.kubernetes.io/part-of": "argocd"}
        api.apply(body)
    anything = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    api.apply(manifest(API_VERSION, "AppProject", "default", spec=anything))


def _definition(kind):
    """The package holds no manifests, so Argo CD's kinds get a schema that takes anything."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = f"{kind.lower()}s"
    spec = {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    name = f"{plural}.argoproj.io"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
