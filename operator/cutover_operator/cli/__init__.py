"""The `cutover` command, which is also the kubectl plugin `kubectl cutover`."""

import io
import os
import shlex
import sys
from contextlib import suppress

from cutover_operator.cli.app import build
from cutover_operator.errors import Failure
from fence_db.markdown import printable


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows has no ✓.
        sys.stdout.reconfigure(errors="replace")
    try:
        build()()
    except Failure as failure:
        sys.exit(f"error: {printable(failure)}")


def complete() -> None:
    """Answers kubectl, which runs `kubectl_complete-cutover` with the words typed so far."""
    words = sys.argv[1:] or [""]
    os.environ |= {
        "_CUTOVER_COMPLETE": "complete_bash",
        "COMP_WORDS": shlex.join(["cutover", *words]),
        "COMP_CWORD": str(len(words)),
    }
    with suppress(SystemExit):
        build()(prog_name="cutover")
    print(":4")  # Cobra's directive for "offer no file names".
