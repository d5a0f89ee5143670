"""The doubts that a restore leaves about files, and a person's word that ends them."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from fence_db.connection import Database
from fence_db.protocol import pauses

_PARTIAL = "select partial_restores from deletion_cutover.witness"
_UNSEARCHED = "select search_since from deletion_cutover.witness"
_DOUBT = "select deletion_cutover.doubt_unexplained(%s)"
_END_SEARCH = "update deletion_cutover.witness set search_since = null where search_since = %s"
_VOUCH = "select deletion_cutover.vouch(%s, %s, %s)"


def partial_count(db: Database) -> int:
    """The restores since the first that may have been partial, that one included."""
    return int(db.one(_PARTIAL).partial_restores)


def unsearched_since(db: Database) -> datetime | None:
    """The start of the time that a restore lost, until a search has looked for its files."""
    since: datetime | None = db.one(_UNSEARCHED).search_since
    return since


def doubt_unexplained(db: Database, modified_at: Mapping[str, float]) -> None:
    db.run(_DOUBT, [json.dumps(modified_at)], timeout=120)


def end_search(db: Database, since: datetime) -> None:
    db.run(_END_SEARCH, [since])


def vouch(db: Database, word: str, by: str, reason: str) -> None:
    db.run(_VOUCH, [word, by, reason], timeout=120)
    pauses.wake(db, cause_ended_by(word))


def cause_ended_by(word: str) -> Literal["file_newer", "partial_restore"]:
    return "file_newer" if word == "times-lost" else "partial_restore"
