"""`python -m tests.support.cluster up|down|fetch`."""

import argparse
import shlex
import sys

from tests.support.cluster import lifecycle
from tests.support.cluster.shell import SetupError
from tests.support.cluster.tools import TOOL_PATH


def up():
    cluster = lifecycle.up()
    lifecycle.KEEP.touch()
    print(f"The cluster is up, by the {cluster.route} route. Tests will use it and leave it up.")
    print("To look inside:\n")
    print(f"  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}")
    print(f'  export PATH={shlex.quote(TOOL_PATH)}:"$PATH"')
    print("\nTo remove it: make cluster-down")


ACTIONS = {"up": up, "down": lifecycle.down, "fetch": lifecycle.fetch}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.support.cluster")
    parser.add_argument("action", choices=ACTIONS)
    try:
        ACTIONS[parser.parse_args().action]()
    except SetupError as error:
        sys.exit(f"error: {error}")
