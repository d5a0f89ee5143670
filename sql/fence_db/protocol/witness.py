"""The database's half of the witness: a count that must never be below the volume's."""

import json
from collections.abc import Mapping

from fence_db.connection import Database

# A volume's parts are its root, and each mount point that was seen below it.
ROOT = "."

_ADVANCE = "select deletion_cutover.advance_witness(%s, %s) as count"
_CONFIRM = "select deletion_cutover.confirm_witness(%s, %s)"
_CONFIRMED = """
    select key, case when volume = %s then value::bigint else 0 end
    from deletion_cutover.witness, jsonb_each(parts) order by key <> '.'
"""


def advance(db: Database, seen: int, *, forced: bool) -> int:
    """Pauses deletion if the volume has `seen` more than the database. Returns the new count."""
    return int(db.one(_ADVANCE, [seen, forced]).count)


def confirm(db: Database, volume: str, stored: Mapping[str, int]) -> None:
    db.run(_CONFIRM, [volume, json.dumps(stored)])


def confirmed(db: Database, volume: str | None) -> dict[str, int]:
    """Each part, and the highest count that this volume is known to have stored there."""
    return dict(db.run(_CONFIRMED, [volume]))
