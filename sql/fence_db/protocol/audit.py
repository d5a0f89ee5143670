"""Audit rows that are owed, because the application had a lock when they were due."""

from contextlib import suppress

from fence_db.connection import Database
from fence_db.errors import Refused

# At random, so that accounts which stay locked keep no other waiting.
_OWED_TO = """
    select installation_id from deletion_cutover.owed_audit
    group by installation_id order by random() limit 500
"""
_WRITE = "select deletion_cutover.write_owed_audit(%s) as more"
_IS_PAID = "select not exists (select from deletion_cutover.owed_audit) as yes"


def write_owed(db: Database) -> bool:
    """Says whether all of it is written. What the application refuses stays for the next call."""
    if not (accounts := db.run(_OWED_TO)):
        return True
    for (installation,) in accounts:
        with suppress(Refused):
            while db.one(_WRITE, [installation]).more:
                pass
    return bool(db.one(_IS_PAID).yes)
