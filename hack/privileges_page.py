"""`python -m hack.privileges_page` writes docs/privileges.md from the table of needs."""

from itertools import groupby
from operator import attrgetter

from fence_db.install.privileges import NEEDS
from hack.cluster.shell import REPOSITORY

PAGE = REPOSITORY / "docs/privileges.md"
HEADER = """\
<!-- Written from sql/fence_db/install/privileges.py by `make manifests`. Do not edit. -->
# Privileges

What `fence-db roles` grants, besides `USAGE` on schema `public`. [Your database](database.md#roles)
says how to apply it. Our triggers run as whoever writes the row, so a login that writes a table
under "Needed to write" must have that row's privileges, through the role or directly.
"""


def render():
    lines = [HEADER.rstrip()]
    for role, needs in groupby(NEEDS, attrgetter("role")):
        width = 4 if role == "app" else 3
        rows = [["Privileges", "On", "For", "Needed to write"], ["---"] * 4]
        rows += [
            [need.clause, _names(need.objects), need.why, _names(need.writers_of.split())]
            for need in needs
        ]
        lines += ["", f"## `deletion_cutover_{role}`", ""]
        lines += [f"| {' | '.join(row[:width])} |" for row in rows]
    return "\n".join(lines) + "\n"


def _names(names):
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    PAGE.write_text(render())
