"""The doubts that a restore leaves about files, and a person's word that ends them."""

from typing import Literal

from fence_db.connection import Database
from fence_db.protocol import pauses

_PARTIAL = "select partial_restores from deletion_cutover.witness"
_VOUCH = "select deletion_cutover.vouch(%s, %s, %s)"


def partial_count(db: Database) -> int:
    """The restores since the first that may have been partial, that one included."""
    return int(db.one(_PARTIAL).partial_restores)


def vouch(db: Database, word: str, by: str, reason: str) -> None:
    db.run(_VOUCH, [word, by, reason], timeout=120)
    pauses.wake(db, cause_ended_by(word))


def cause_ended_by(word: str) -> Literal["file_newer", "partial_restore"]:
    return "file_newer" if word == "times-lost" else "partial_restore"
