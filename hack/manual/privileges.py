"""What each database role is granted, from the table of needs."""

from itertools import groupby
from operator import attrgetter

from fence_db.install.privileges import NEEDS
from fence_db.markdown import code, table

_HEADER = "Privileges", "On", "For", "Needed to write"


def by_role():
    blocks = []
    for role, needs in groupby(NEEDS, attrgetter("role")):
        width = 4 if role == "app" else 3
        rows = [
            (need.clause, _names(need.objects), need.why, _names(need.writers_of.split()))[:width]
            for need in needs
        ]
        blocks += [f"## `deletion_cutover_{role}`", table(_HEADER[:width], rows)]
    return "\n\n".join(blocks)


def _names(names):
    return ", ".join(map(code, names))
