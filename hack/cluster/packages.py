"""File trees made from Debian and conda-forge packages, for machines with no image registry."""

import os
import platform
import shutil

from hack.cluster.shell import SetupError, cached, locked, run

KUBERNETES_VERSION = os.environ.get("KUBERNETES_VERSION", "1.34.3")
COREDNS_VERSION = "1.8.4"

# Debian 13 has kind, and a Docker that starts privileged containers when the machine itself
# lacks a capability. Debian 12 has neither.
SUITE = "trixie"
PYTHON_VERSION = "3.13"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
HOST_PACKAGES = {"mmdebstrap": "mmdebstrap", "ip": "iproute2", "ps": "procps"}

# conda-forge builds the Kubernetes servers, CoreDNS and our Go tools for x86-64 only.
EMULATED = platform.machine() != "x86_64"
# Go programs for x86-64 crash on addresses above 47 bits, which Arm hands out first by default.
LOW_ADDRESSES = ["setarch", "--addr-compat-layout"] if EMULATED else []
EMULATOR_PACKAGES = ["qemu-user", "libc6-amd64-cross", "libgcc-s1-amd64-cross"]


def tools_tree():
    packages = [
        "docker-cli",
        "kind",
        "kubectl",
        "prometheus",
        "prometheus-alertmanager",
        "promtool",
    ]
    return debian_tree("tools", "extract", packages + (EMULATOR_PACKAGES if EMULATED else []))


def node_tree():
    """A node's operating system. Our private Docker engine runs from it too."""
    node = ["systemd", "systemd-sysv", "dbus", "mount", "procps", "busybox-static", "etcd-server"]
    runtime = ["containerd", "runc", "containernetworking-plugins", "iptables", "iproute2"]
    return debian_tree("node", "essential", [*node, *runtime, "docker.io"])


def python_tree():
    """Stands in for the Dockerfile's default base image."""
    return debian_tree("python", "essential", ["python3", "python3-venv", "procps"])


def kubernetes_tree():
    return conda_tree("kubernetes", f"kubernetes-server={KUBERNETES_VERSION}")


def coredns_tree():
    return conda_tree("coredns", f"coredns={COREDNS_VERSION}")


def emulator(root):
    """The words that go before an x86-64 program, given a tree that holds the emulator."""
    if not EMULATED:
        return []
    qemu = [str(root / "usr/bin/qemu-x86_64"), "-L", str(root / "usr/x86_64-linux-gnu")]
    # The API server's code overflows the default cache of translations, again and again.
    return [*qemu, "-tb-size", "1024"]


def install_host_packages():
    if not _can_install():
        raise SetupError(
            "install the programs that docs/development.md lists, "
            "or run as root on Debian 12 or 13, where they are fetched for you"
        )
    missing = [package for name, package in HOST_PACKAGES.items() if not shutil.which(name)]
    if missing or not _mirrors():
        apt_install("debian-archive-keyring", *missing)


def apt_install(*names):
    if not _can_install():
        raise SetupError(f"install the package {', '.join(names)}")
    with locked("apt"):
        apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
        run(*apt, "update")
        install = [*apt, "install", "-y", "--no-install-recommends", *names]
        run(*install, env={"DEBIAN_FRONTEND": "noninteractive"})


def _can_install():
    return os.geteuid() == 0 and shutil.which("apt-get")


def _mirrors():
    """The machine's own Debian mirrors, whichever format its sources are in."""
    return run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").stdout.split()


def debian_tree(name, variant, packages):
    def build(directory):
        install_host_packages()
        if not (mirrors := _mirrors()):
            raise SetupError("apt has no Debian source: add one, or install Docker and kind")
        run(
            "mmdebstrap",
            f"--variant={variant}",
            f"--include={','.join(packages)}",
            "--dpkgopt=force-unsafe-io",
            "--aptopt=Acquire::Retries 3",
            SUITE,
            directory,
            f"deb [signed-by={KEYRING}] {mirrors[0]} {SUITE} main",
        )

    return cached(name, [SUITE, variant, packages], build)


def conda_tree(name, requirement):
    def build(directory):
        if not shutil.which("micromamba"):
            raise SetupError(f"install micromamba, which fetches {requirement} from conda-forge")
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", directory]
        source = ["--platform", "linux-64", "--override-channels", "--channel", "conda-forge"]
        with locked("conda"):
            run(*create, *source, requirement, env={"CONDA_OVERRIDE_GLIBC": "2.36"})

    return cached(name, [requirement], build)
