"""A site's word that a failover loses no commit, so that deletion may go on after one."""

from dataclasses import dataclass
from datetime import datetime

from fence_db.connection import Database

_DECLARE = "select deletion_cutover.declare_lossless(%s, %s)"
_WITHDRAW = "select deletion_cutover.withdraw_lossless(%s, %s)"
_DECLARATION = """
    select lossless_by, lossless_reason, lossless_since, synchronous_at
    from deletion_cutover.witness where lossless_since is not null
"""


@dataclass(frozen=True)
class Declaration:
    by: str
    reason: str
    since: datetime
    # When commits were last seen to wait for a standby. A failover over 5 min later pauses.
    synchronous_at: datetime


def declare(db: Database, by: str, reason: str) -> None:
    """Refused unless commits wait for a standby. It ends no pause."""
    db.run(_DECLARE, [by, reason])


def withdraw(db: Database, by: str, reason: str) -> None:
    db.run(_WITHDRAW, [by, reason])


def declaration(db: Database) -> Declaration | None:
    """None is the default: every promotion pauses deletion."""
    return next((Declaration(*row) for row in db.run(_DECLARATION)), None)
