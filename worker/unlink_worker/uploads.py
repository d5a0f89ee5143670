"""A copy of the volume has the marker too, and the old files. It lacks the newest."""

import stat
from functools import partial

from fence_db.connection import Database
from fence_db.protocol import volumes
from unlink_worker.errors import WorkerError
from unlink_worker.obstacles import entry
from unlink_worker.relay import Relay
from unlink_worker.storage import Directory, Storage, split

_PATIENCE = 3


def require_uploads(
    db: Database, storage: Storage, volume: str | None, relay: Relay | None = None
) -> None:
    looks = [partial(_has, storage, *file) for file in volumes.newest_uploads(db, volume).items()]
    answers = relay.run(looks, _PATIENCE) if relay else [look() for look in looks]
    judged = [answer for answer in answers if isinstance(answer, bool)]
    if len(judged) > 2 and 2 * sum(judged) < len(judged):
        raise WorkerError(
            "StaleVolume",
            "the root lacks most of the newest artifacts, as an old copy would; check the mount. "
            "If they are stored elsewhere, run `unlink-worker storage adopt --no-uploads`",
        )


def _has(storage: Storage, path: str, size: int) -> bool | None:
    """None if there is no telling. A copy may have an earlier file under the same name."""
    if not (place := split(path)):
        return None
    try:
        with Directory(storage.root, place[0]).opened() as directory:
            file = entry(directory, place[1])
    except OSError as error:
        return False if isinstance(error, FileNotFoundError) else None
    return file.size == size if stat.S_ISREG(file.mode) else None
