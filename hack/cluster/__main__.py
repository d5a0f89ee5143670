"""`python -m hack.cluster up|down|around COMMAND...`."""

import argparse
import shlex
import subprocess

from hack.cluster import lifecycle
from hack.cluster.shell import as_program
from hack.cluster.tools import TOOL_PATH, tool


def up():
    cluster = lifecycle.up()
    lifecycle.KEEP.touch()
    tool("helm")
    print(f"The cluster is up, by the {cluster.route} route. Tests will use it and leave it up.")
    print("To look inside:\n")
    print(f"  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}")
    print(f'  export PATH={shlex.quote(TOOL_PATH)}:"$PATH"')
    print("\nTo remove it: make cluster-down")


def around(*command):
    """Keep one cluster up while a command runs several test sessions."""
    with lifecycle.shared_cluster():
        return subprocess.call(command)


ACTIONS = {"up": up, "down": lifecycle.down, "around": around}


def main():
    parser = argparse.ArgumentParser(prog="python -m hack.cluster")
    parser.add_argument("action", choices=ACTIONS)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    return ACTIONS[options.action](*options.command)


as_program(main)
