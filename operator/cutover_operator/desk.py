"""All that a hold manager may run in a pod: one command about holds, under their own name.

Admission pins this program, and its argument to the caller. The command comes on stdin.
"""

import json
import os
import signal
import subprocess
import sys

from cutover_operator import names

_ALLOWED = (["fence-db", "hold"], ["fence-db", "evidence"], ["unlink-worker", "verify"])


def refusal(command: list[str], user: str) -> str | None:
    if command[:2] not in _ALLOWED:
        return "a hold desk runs only commands about holds; the responder role runs the others"
    if any(word.startswith("--by") and word != f"--by={user}" for word in command):
        return f"a hold desk acts only in the name of {user}"
    return None


def main() -> None:
    (user,) = sys.argv[1:]
    if os.environ.get(names.DESK_USER_VARIABLE) != user:
        sys.exit(f"error: this pod is not the hold desk of {user}")
    try:
        command = json.loads(input())
        why = refusal(command, user)
        sys.exit(f"error: {why}" if why else subprocess.call(command))
    finally:
        # Its user may delete no pod. The delay lets the answer out before the container ends.
        _end_pod_soon()


def _end_pod_soon() -> None:
    script = f"import os, time; time.sleep(5); os.kill(1, {signal.SIGTERM:d})"
    nowhere = subprocess.DEVNULL
    subprocess.Popen([sys.executable, "-c", script], stdin=nowhere, stdout=nowhere, stderr=nowhere)


if __name__ == "__main__":
    main()
