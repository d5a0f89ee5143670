"""Starting and removing the cluster, by either route.

`stock` uses the machine's Docker engine and kind's own node image. `packages` needs neither an
engine nor a registry. CLUSTER_ROUTE names one; otherwise `stock` is taken wherever it can work.
"""

import fcntl
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import yaml

from hack.cluster import engine, node_image, packages
from hack.cluster.docker import Docker
from hack.cluster.running import Cluster
from hack.cluster.shell import STATE, SetupError, locked, say, wait_for

STOCK_IMAGE = f"kindest/node:v{packages.KUBERNETES_VERSION}"
KEEP = STATE / "keep"


@contextmanager
def shared_cluster():
    """The cluster, started if need be. Its last user removes it, unless it was asked to stay."""
    try:
        with locked("users", fcntl.LOCK_SH):
            yield up()
    finally:
        with suppress(BlockingIOError), locked("users", fcntl.LOCK_EX | fcntl.LOCK_NB):
            if not KEEP.exists():
                down()


@contextmanager
def docker_engine():
    """The cluster's if one is up. Otherwise the machine's, or a private one with no nodes."""
    with ExitStack() as lock:
        lock.enter_context(locked("lifecycle"))
        if cluster := _running():
            lock.close()
            yield cluster.docker
        elif _route(lambda docker: docker("info", check=False).returncode == 0) == "stock":
            yield Docker({})
        else:
            _remove()
            try:
                STATE.mkdir(parents=True, mode=0o700)
                engine.start()
                yield Docker(engine.ENVIRONMENT)
            finally:
                _remove()


def up():
    with locked("lifecycle"):
        if cluster := _running():
            return cluster
        _remove()
        try:
            return _create()
        except BaseException:
            _remove()
            raise


def down():
    with locked("lifecycle"):
        _remove()


def fetch():
    """Download, side by side, all that the packages route needs."""
    packages.install_host_packages()
    trees = [
        packages.node_tree,
        packages.tools_tree,
        packages.python_tree,
        packages.kubernetes_tree,
        packages.coredns_tree,
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda tree: tree(), trees))


def _route(will_do):
    route = os.environ.get("CLUSTER_ROUTE", "")
    if route not in ("", "stock", "packages"):
        raise SetupError(f"CLUSTER_ROUTE is {route!r}: use stock or packages")
    return route or ("stock" if shutil.which("docker") and will_do(Docker({})) else "packages")


def _can_have_stock_image(docker):
    return docker.has_image(STOCK_IMAGE) or docker("pull", STOCK_IMAGE, check=False).returncode == 0


def _create():
    route = _route(_can_have_stock_image)
    STATE.mkdir(parents=True, mode=0o700)
    Cluster.volumes.mkdir()
    cluster = Cluster(route, engine.ENVIRONMENT if route == "packages" else {})
    cluster.record()
    config = yaml.safe_load(Path(__file__).with_name("kind.yaml").read_text())
    mount = {"hostPath": str(cluster.volumes), "containerPath": str(cluster.volumes_on_nodes)}
    for node in config["nodes"]:
        node["extraMounts"] = [mount]

    (_create_from_packages if route == "packages" else _create_stock)(cluster, config)

    cluster.kubectl("apply", "--filename", Path(__file__).with_name("node-access.yaml"))
    for node in cluster.nodes:
        wait_for(lambda node=node: cluster.node_is_ready(node), f"node {node}", timeout=300)
    cluster.record()
    return cluster


def _create_stock(cluster, config):
    _start_nodes(cluster, config, STOCK_IMAGE)
    cluster.host_address = cluster.node_network(cluster.control_plane)["Gateway"]


def _create_from_packages(cluster, config):
    fetch()
    say("building the node image from packages")
    engine.start()
    node_image.build(cluster.docker)
    config["networking"] = node_image.KIND_NETWORKING | {"apiServerAddress": engine.ENGINE_ADDRESS}
    config["networking"]["apiServerPort"] = 6443
    config["kubeadmConfigPatches"] += map(json.dumps, node_image.KUBEADM_PATCHES)
    _start_nodes(cluster, config, node_image.NAME)
    addresses = [cluster.node_network(node)["IPAddress"] for node in cluster.nodes]
    for index, node in enumerate(cluster.nodes):
        cluster.node_exec(node, "connect-pods", index, *addresses)
    cluster.node_exec(cluster.control_plane, "systemctl", "start", "coredns")
    cluster.host_address = engine.HOST_ADDRESS


def _start_nodes(cluster, config, image):
    say("starting two kind nodes")
    # --retain leaves a failed cluster for `_remove`, which knows about the engine too.
    create = ["create", "cluster", "--retain", "--image", image, "--config", "-"]
    cluster.kind(*create, input=json.dumps(config))


def _running():
    if not ((cluster := Cluster.recorded()) and cluster.host_address):
        return None
    state = cluster.docker("inspect", "--format={{.State.Running}}", *cluster.nodes, check=False)
    return cluster if state.stdout.split() == ["true"] * len(cluster.nodes) else None


def _remove():
    if cluster := Cluster.recorded():
        # Pods leave files that only root may delete.
        clear = ["find", cluster.volumes_on_nodes, "-mindepth", "1", "-delete"]
        cluster.node_exec(cluster.control_plane, *clear, check=False)
        cluster.kind("delete", "cluster", check=False)
    engine.stop()
    if STATE.exists():
        shutil.rmtree(STATE)
