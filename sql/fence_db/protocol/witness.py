"""The database's half of the witness: a count that must never be below the volume's."""

from fence_db.connection import Database

_ADVANCE = "select deletion_cutover.advance_witness(%s, %s) as count"
_CONFIRM = "select deletion_cutover.confirm_witness(%s, %s)"
_CONFIRMED = """
    select coalesce(max(volume_count), 0) as count from deletion_cutover.witness where volume = %s
"""


def advance(db: Database, seen: int, *, erased: bool) -> int:
    """Pauses deletion if the volume has `seen` more than the database. Returns the new count."""
    return int(db.one(_ADVANCE, [seen, erased]).count)


def confirm(db: Database, volume: str, stored: int) -> None:
    db.run(_CONFIRM, [volume, stored])


def confirmed(db: Database, volume: str) -> int:
    """The highest count that this volume is known to have stored."""
    return int(db.one(_CONFIRMED, [volume]).count)
