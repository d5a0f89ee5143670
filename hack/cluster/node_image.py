"""kind's node image, assembled from packages. The files under node/ go into it as they are."""

import json
import shutil
import tempfile
from pathlib import Path

from hack.cluster import packages
from hack.cluster.shell import STATE, link_into
from hack.cluster.tools import write_launcher

NAME = "kind.local/node:packages"
CONTROL_PLANE = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
PROGRAMS = ["kubeadm", "kubelet", *CONTROL_PLANE]
SYSTEM_IMAGES = [
    "kind.local/pause:node",
    "kind.local/etcd:node",
    *(f"kind.local/{name}:v{packages.KUBERNETES_VERSION}" for name in CONTROL_PLANE),
]
UNWANTED_UNITS = [
    "console-getty.service",
    "docker.service",
    "docker.socket",
    "etcd.service",
    "getty.target",
    "systemd-binfmt.service",
    "systemd-modules-load.service",
    "systemd-networkd.service",
    "systemd-networkd.socket",
    "systemd-sysctl.service",
    "timers.target",
]

# What kubeadm and kind must be told when nothing can be pulled.
KIND_NETWORKING = {"disableDefaultCNI": True, "kubeProxyMode": "none"}
KUBEADM_PATCHES = [
    {
        "kind": "ClusterConfiguration",
        "imageRepository": "kind.local",
        "etcd": {"local": {"imageTag": "node"}},
    },
    {
        "kind": "InitConfiguration",
        "skipPhases": ["preflight", "addon/coredns", "addon/kube-proxy"],
        "patches": {"directory": "/kind/patches"},
    },
    {"kind": "JoinConfiguration", "skipPhases": ["preflight"]},
    {
        "kind": "KubeletConfiguration",
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": "/",
        "cgroupsPerQOS": False,
    },
]


def build(docker):
    with tempfile.TemporaryDirectory(dir=STATE) as scratch:
        root = Path(scratch, "node")
        shutil.copytree(Path(__file__).with_name("node"), root)
        _add_kubernetes(root)
        _add_units(root)
        _import_system_images(docker, Path(scratch, "system"))
        docker("save", "--output", root / "kind/images.tar", *SYSTEM_IMAGES)

        image = Path(scratch, "image")
        for layer in packages.node_tree(), root:
            link_into(image, f"{layer}/.")
        docker.import_tree(
            NAME, image, 'ENTRYPOINT ["/usr/local/bin/entrypoint"]', "ENV container=docker"
        )


def _add_kubernetes(root):
    programs, tools = packages.kubernetes_tree() / "bin", packages.tools_tree() / "usr"
    link_into(root / "usr/libexec", *(programs / name for name in PROGRAMS))
    link_into(root / "usr/libexec", packages.coredns_tree() / "bin/coredns")
    link_into(root / "usr/bin", tools / "bin/kubectl")
    if packages.EMULATED:
        link_into(root / "usr/bin", tools / "bin/qemu-x86_64")
        link_into(root / "usr", tools / "x86_64-linux-gnu")
    (root / "kind/version").write_text(f"v{packages.KUBERNETES_VERSION}")
    for name in [*PROGRAMS, "coredns"]:
        # Garbage collection is a large share of the work, and memory is the cheaper resource.
        command = ["env", "GOGC=400", *packages.emulator(Path("/")), f"/usr/libexec/{name}"]
        write_launcher(root / "usr/local/bin" / name, command)

    # Static pods run the node's own programs, and have no probe that a busy machine could fail.
    patches = root / "kind/patches"
    patches.mkdir()
    for name in ["etcd", *CONTROL_PLANE]:
        container = {
            "name": name,
            "volumeMounts": [{"name": "usr", "mountPath": "/usr", "readOnly": True}],
            "livenessProbe": None,
            "readinessProbe": None,
            "startupProbe": None,
        }
        volume = {"name": "usr", "hostPath": {"path": "/usr"}}
        patch = {"spec": {"containers": [container], "volumes": [volume]}}
        (patches / f"{name}.json").write_text(json.dumps(patch))


def _add_units(root):
    units = root / "etc/systemd/system"
    (units / "multi-user.target.wants").mkdir()
    (units / "multi-user.target.wants/kubelet.service").symlink_to("../kubelet.service")
    for name in UNWANTED_UNITS:
        (units / name).symlink_to("/dev/null")
    (root / "etc/machine-id").touch()


def _import_system_images(docker, root):
    """One tiny image under every name: it pauses by default, and has links into a mounted /usr."""
    root.mkdir()
    shutil.copy(packages.node_tree() / "usr/bin/busybox", root)
    for name in "bin", "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    first, *others = SYSTEM_IMAGES
    docker.import_tree(first, root, 'ENTRYPOINT ["/busybox", "sleep", "inf"]')
    for name in others:
        docker("tag", first, name)
