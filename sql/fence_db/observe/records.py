"""How far the database's records can be trusted."""

from datetime import datetime
from typing import NamedTuple

from fence_db.connection import Database
from fence_db.observe.reading import READING

_TRUST = f"""
    {READING}
    select identity, gated_at, count,
        partial_restores > 0 or exists (select from lost_times)
            or latched_pause() is not distinct from 'restored' as was_restored,
        exists (select from drift()) as has_drift
    from state, witness
"""


class Records(NamedTuple):
    database: str
    gated_at: datetime
    witnessed: int
    was_restored: bool
    has_drift: bool


def describe(db: Database) -> Records:
    return Records(*db.one(_TRUST))
