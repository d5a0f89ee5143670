"""Refusing a root that is not the volume in use. On an empty one, every erased file looks right."""

from fence_db.connection import Database
from fence_db.observe import records
from fence_db.protocol import volumes
from unlink_worker import counts, marker
from unlink_worker.errors import WorkerError
from unlink_worker.storage import Storage
from unlink_worker.uploads import Uploads

# One or two absent files are ordinary.
_FEW = 2


def require_in_use(db: Database, storage: Storage) -> str:
    """Returns the volume's id."""
    if not (volume := volumes.known_volume(db)):
        raise WorkerError(
            "VolumeUnrecognised",
            "the database knows no volume; start a worker, or run `unlink-worker storage adopt`",
        )
    storage.require_in_place()
    marker.require(storage, volume)
    storage.load_parts(db)
    if counts.highest(storage, volume) > records.describe(db).witnessed:
        raise WorkerError(
            "DatabaseBehind",
            "the database is older than the volume, so it may lack holds and erasures. Use the "
            "primary; after a restore, let a worker run against it first",
        )
    return volume


def require_files(db: Database, storage: Storage, volume: str, present: int, absent: int) -> None:
    """Before a pass, since a copy has the marker too. Not sooner, or it would hide a real loss."""
    Uploads(storage).require(db, volume)
    if absent > _FEW and not present:
        raise WorkerError(
            "VolumeEmpty", f"the root has none of {absent} files that it should; check the mount"
        )
