"""The doubts that a restore leaves about files, and a person's word that ends them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fence_db.connection import Database
from fence_db.protocol import pauses

_PARTIAL = "select partial_restores from deletion_cutover.witness"
_OWED_SEARCH = "select needs_search, search_since from deletion_cutover.witness"
_DOUBT = "select deletion_cutover.doubt_unexplained(%s)"
_END_SEARCH = """
    update deletion_cutover.witness set needs_search = false, search_since = null
    where search_since is not distinct from %s
"""
_VOUCH = "select deletion_cutover.vouch(%s, %s, %s)"


@dataclass(frozen=True)
class OwedSearch:
    # None in a trial, and once a person has vouched for the files' times.
    lost_since: datetime | None


def partial_count(db: Database) -> int:
    """The restores since the first that may have been partial, that one included."""
    return int(db.one(_PARTIAL).partial_restores)


def owed_search(db: Database) -> OwedSearch | None:
    """A restore may have lost what a search had found, and the rows of uploads."""
    is_owed, since = db.one(_OWED_SEARCH)
    return OwedSearch(since) if is_owed else None


def doubt_unexplained(db: Database, modified_at: Mapping[str, float]) -> None:
    db.run(_DOUBT, [json.dumps(modified_at)], timeout=120)


def end_search(db: Database, owed: OwedSearch) -> None:
    db.run(_END_SEARCH, [owed.lost_since])


def vouch(db: Database, word: str, by: str, reason: str) -> None:
    db.run(_VOUCH, [word, by, reason], timeout=120)
    pauses.wake(db, cause_ended_by(word))


def cause_ended_by(word: str) -> Literal["file_newer", "partial_restore"]:
    return "file_newer" if word == "times-lost" else "partial_restore"
