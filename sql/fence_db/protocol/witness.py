"""The database's half of the witness: a count that must never be below the volume's."""

import json
from collections.abc import Mapping

from fence_db.connection import Database

# A volume's parts are its root, and each mount point that was seen below it.
ROOT = "."
# The count of a mount that a worker has found, and nobody has adopted.
UNADOPTED = -1

_ADVANCE = "select deletion_cutover.advance_witness(%s, %s) as count"
_CONFIRM = "select deletion_cutover.confirm_witness(%s, %s)"
_ACCEPT = "select deletion_cutover.accept_parts(%s) as paused"
_CONFIRMED = "select parts from deletion_cutover.witness"
_DOUBT_IF_ANOTHERS = """
    select deletion_cutover.spoil_epoch(as_partial => true) from deletion_cutover.state
    where volume is distinct from %s::uuid and (select count from deletion_cutover.witness) < %s
"""


def advance(db: Database, seen: int, *, forced: bool) -> int:
    """Pauses deletion if the volume has `seen` more than the database. Returns the new count."""
    return int(db.one(_ADVANCE, [seen, forced]).count)


def confirm(db: Database, volume: str, stored: Mapping[str, int]) -> None:
    db.run(_CONFIRM, [volume, json.dumps(stored)])


def accept(db: Database, stored: Mapping[str, int]) -> bool:
    """On a person's word. Says whether a part went back in time, which pauses deletion."""
    return bool(db.one(_ACCEPT, [json.dumps(stored)]).paused)


def confirmed(db: Database) -> dict[str, int]:
    """Each part, the root first, and the highest count that it is known to have stored."""
    return {ROOT: 0} | dict(db.one(_CONFIRMED).parts)


def doubt_if_anothers(db: Database, volume: str, count: int) -> bool:
    """Says whether it paused deletion."""
    return bool(db.run(_DOUBT_IF_ANOTHERS, [volume, count]))
