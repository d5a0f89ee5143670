"""Audit rows that are owed, because writing them could have waited for the application."""

import time

from fence_db.connection import Database
from fence_db.errors import Refused

# At random, so that accounts which stay locked keep no other waiting.
_OWED_TO = """
    select installation_id from deletion_cutover.owed_audit
    group by installation_id order by random() limit 1000
"""
# 0117 sets its own lock_timeout, so only this ends a wait for its lock.
_WRITE = """
    set local statement_timeout = '1s'; select deletion_cutover.write_owed_audit(%s) as more
"""
_IS_WRITTEN = "select not exists (select from deletion_cutover.owed_audit) as yes"
_SECONDS = 3


def write_owed(db: Database) -> bool:
    """Says whether all of it is written. What one account's lock or trigger refuses stays."""
    deadline, accounts = time.monotonic() + _SECONDS, db.run(_OWED_TO)
    for (installation,) in accounts:
        try:
            while time.monotonic() < deadline and db.one(_WRITE, [installation]).more:
                pass
        except Refused as refusal:
            if refusal.is_site_fault:
                raise
    return not accounts or bool(db.one(_IS_WRITTEN).yes)
