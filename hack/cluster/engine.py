"""A private Docker engine with its own processes, mounts and network, so one kill removes it all.

Its only link is a veth pair to this machine: nothing inside it can reach further.
"""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from hack.cluster import packages
from hack.cluster.shell import STATE, SetupError, run, wait_for
from hack.cluster.tools import tool

HOST_ADDRESS = "10.213.104.1"
ENGINE_ADDRESS = "10.213.104.2"
ENVIRONMENT = {"DOCKER_HOST": f"unix://{STATE}/docker.sock", "DOCKER_BUILDKIT": "0"}

LINK = "cutover0"
SCRIPT = Path(__file__).with_name("engine.sh")
PID_FILE = STATE / "engine.pid"
CGROUPS = Path("/sys/fs/cgroup")
CGROUP = CGROUPS / "deletion-cutover"


def start():
    packages.install_host_packages()
    if Path("/sys/class/net", LINK).exists():
        raise SetupError(f"link {LINK} exists: a test cluster from another cache directory is up")
    # The nodes inherit the layout, which a static pod's seccomp profile would not let it ask for.
    command = [*packages.LOW_ADDRESSES, "bash", SCRIPT, packages.node_tree(), STATE]
    command = ["unshare", "--cgroup", *command]
    if (CGROUPS / "cgroup.controllers").exists():
        command = _in_own_cgroup(command)
    command = ["unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child", *command]
    log = STATE / "engine.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            env={"PATH": os.environ["PATH"]},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    PID_FILE.write_text(str(process.pid))

    def answers():
        if process.poll() is not None:
            raise SetupError(f"the private Docker engine did not start:\n{log.read_text()}")
        return run(tool("docker"), "info", env=ENVIRONMENT, check=False).returncode == 0

    wait_for(answers, "the private Docker engine")
    run("ip", "link", "add", LINK, "type", "veth", "peer", "name", "host0", "netns", process.pid)
    inside = ["nsenter", "--target", process.pid, "--net"]
    for prefix, link, address in ([], LINK, HOST_ADDRESS), (inside, "host0", ENGINE_ADDRESS):
        run(*prefix, "ip", "address", "add", f"{address}/30", "dev", link)
        run(*prefix, "ip", "link", "set", link, "up")


def stop():
    if not PID_FILE.exists():
        return
    pid = int(PID_FILE.read_text())
    with suppress(FileNotFoundError, ProcessLookupError):
        # After a reboot the number may be another program's.
        if os.fsencode(STATE) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda: not Path("/sys/class/net", LINK).exists(), "the engine to end")
    for directory, _, _ in os.walk(CGROUP, topdown=False):
        with suppress(OSError):
            os.rmdir(directory)


def _in_own_cgroup(command):
    """On cgroup v2 the engine needs a group that has controllers and no stranger's process."""
    CGROUP.mkdir(exist_ok=True)
    for controller in (CGROUPS / "cgroup.controllers").read_text().split():
        with suppress(OSError):
            (CGROUPS / "cgroup.subtree_control").write_text(f"+{controller}")
    missing = {"cpu", "memory", "pids"} - set((CGROUP / "cgroup.controllers").read_text().split())
    if missing:
        raise SetupError(f"{CGROUPS} does not delegate {', '.join(sorted(missing))}")
    return ["sh", "-c", f'echo $$ > {CGROUP}/cgroup.procs && exec "$@"', "sh", *command]
