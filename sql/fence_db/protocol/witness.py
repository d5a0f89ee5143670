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
_FORGET_TIMES = """
    delete from deletion_cutover.lost_times where isfinite(until);
    delete from deletion_cutover.vouched_files
"""
_FORGET_OWNERS = "delete from deletion_cutover.lost_times where until = 'infinity'"
_CONFIRMED = "select parts from deletion_cutover.witness"
_TRUST = "select deletion_cutover.trust_as_whole()"
_DOUBT_IF_ANOTHERS = """
    update deletion_cutover.state set epoch = 'forgotten/rewound'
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


def forget_lost_times(db: Database) -> None:
    db.run(_FORGET_TIMES, timeout=120)


def forget_lost_owners(db: Database) -> None:
    db.run(_FORGET_OWNERS)


def confirmed(db: Database) -> dict[str, int]:
    """Each part, the root first, and the highest count that it is known to have stored."""
    return {ROOT: 0} | dict(db.one(_CONFIRMED).parts)


def trust_as_whole(db: Database) -> None:
    db.run(_TRUST)


def doubt_if_anothers(db: Database, volume: str, count: int) -> None:
    db.run(_DOUBT_IF_ANOTHERS, [volume, count])
