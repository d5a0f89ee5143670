"""The cluster once it is up, as tests use it."""

import base64
import json
import os
from functools import cached_property
from pathlib import Path

import yaml

from hack.cluster.api import Api, condition
from hack.cluster.docker import Docker
from hack.cluster.shell import STATE, fingerprint, locked, run, wait_for
from hack.cluster.tools import TOOL_PATH, tool

NAME = "deletion-cutover-tests"
RECORD = STATE / "cluster.json"


class Cluster:
    control_plane = f"{NAME}-control-plane"
    worker = f"{NAME}-worker"
    nodes = (control_plane, worker)
    kubeconfig = STATE / "kubeconfig"
    # One directory of this machine, which every node sees at `volumes_on_nodes`.
    volumes = STATE / "volumes"
    volumes_on_nodes = Path("/volumes")

    def __init__(self, route, docker_env, host_address=None):
        self.route = route
        self.docker = Docker(docker_env)
        self.host_address = host_address

    @classmethod
    def recorded(cls):
        return cls(**json.loads(RECORD.read_text())) if RECORD.exists() else None

    def record(self):
        facts = {"route": self.route, "docker_env": self.docker.env}
        RECORD.write_text(json.dumps(facts | {"host_address": self.host_address}))

    def once(self, name, action):
        """Once in the cluster's life, among all the processes that use it."""
        done = STATE / "done" / fingerprint(name)
        with locked("once"):
            if not done.exists():
                action()
                done.parent.mkdir(exist_ok=True)
                done.touch()

    @cached_property
    def api(self):
        return Api(self.kubeconfig)

    @property
    def env(self):
        """Points the tools at this cluster, and keeps their caches out of the user's home."""
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "NO_PROXY": "*",
            "no_proxy": "*",
            "KUBECACHEDIR": str(STATE / "kubectl"),
            "PATH": os.pathsep.join([TOOL_PATH, os.environ["PATH"]]),
        }

    def kubectl(self, *arguments, **options):
        return run(tool("kubectl"), *arguments, env=self.env, **options)

    def helm(self, *arguments, **options):
        return run(tool("helm"), *arguments, env=self.env, **options)

    def kind(self, *arguments, **options):
        tool("docker")
        env = self.env | self.docker.env | {"KIND_EXPERIMENTAL_PROVIDER": "docker"}
        return run(tool("kind"), *arguments, "--name", NAME, env=env, **options)

    def node_exec(self, node, *command, **options):
        return self.docker("exec", "--interactive", node, *command, **options)

    def node_network(self, node):
        (container,) = json.loads(self.docker("inspect", node).stdout)
        return container["NetworkSettings"]["Networks"]["kind"]

    def signal_pod(self, pod, signal):
        """Signal a pod's running containers from their node, unknown to Kubernetes."""
        for container in pod["status"].get("containerStatuses", []):
            if "running" in container["state"]:
                task = container["containerID"].removeprefix("containerd://")
                kill = ["ctr", "--namespace=k8s.io", "tasks", "kill", "--signal", signal, task]
                self.node_exec(pod["spec"]["nodeName"], *kill)

    def restore_node(self, node):
        """Bring back a node whose kubelet was stopped, or whose Node was deleted."""
        active = self.node_exec(node, "systemctl", "is-active", "kubelet", check=False)
        if active.returncode or not self.node_is_ready(node):
            self.node_exec(node, "systemctl", "restart", "kubelet")
        wait_for(lambda: self.node_is_ready(node), f"node {node}", timeout=300)

    def node_is_ready(self, node):
        found = self.api.find("Node", node)
        return bool(found) and condition(found, "Ready") and not found["spec"].get("taints")

    def prometheus_scrape_config(self, namespace, port):
        """A scrape job for a Prometheus on this machine. The API server relays it to the pods."""
        config = yaml.safe_load(self.kubeconfig.read_text())
        keys = config["clusters"][0]["cluster"] | config["users"][0]["user"]
        names = {"ca": "certificate-authority", "cert": "client-certificate", "key": "client-key"}
        pod = "__meta_kubernetes_pod_"
        return {
            "job_name": f"{namespace}/{port}",
            "scheme": "https",
            "tls_config": {
                name: base64.b64decode(keys[f"{key}-data"]).decode() for name, key in names.items()
            },
            "kubernetes_sd_configs": [
                {
                    "role": "pod",
                    "kubeconfig_file": str(self.kubeconfig),
                    "namespaces": {"names": [namespace]},
                }
            ],
            "relabel_configs": [
                {
                    "action": "keep",
                    "source_labels": [f"{pod}container_port_number", f"{pod}phase"],
                    "regex": f"{port};Running",
                },
                {"target_label": "instance", "source_labels": ["__address__"]},
                {"target_label": "pod", "source_labels": [f"{pod}name"]},
                {"target_label": "namespace", "replacement": namespace},
                {
                    "target_label": "__metrics_path__",
                    "source_labels": [f"{pod}name"],
                    "replacement": f"/api/v1/namespaces/{namespace}/pods/$1:{port}/proxy/metrics",
                },
                {
                    "target_label": "__address__",
                    "replacement": self.api.server.removeprefix("https://"),
                },
            ],
        }
