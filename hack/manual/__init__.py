"""Fills the parts of docs/ that come from the code.

A page asks for a part with `<!-- make manifests: NAME -->`, and ends it with `<!-- end -->`.
"""

import re
from functools import partial

from hack.cluster.shell import REPOSITORY
from hack.manual import commands, fields, metrics, privileges, stages

DOCS = REPOSITORY / "docs"
PARTS = {
    **{program: partial(commands.usage, program) for program in commands.PROGRAMS},
    "cutover spec": partial(fields.of, "deletioncutovers", "spec"),
    "cutover status": partial(fields.of, "deletioncutovers", "status"),
    "signoff spec": partial(fields.of, "cutoversignoffs", "spec"),
    "fence metrics": metrics.of_fences,
    "worker metrics": metrics.of_workers,
    "operator metrics": metrics.of_operator,
    "privileges": privileges.by_role,
    "stages": stages.diagram,
}
MARKED = re.compile(r"(<!-- make manifests: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(text):
    return MARKED.sub(lambda part: f"{part[1]}{PARTS[part[2]]()}\n\n{part[3]}", text)
