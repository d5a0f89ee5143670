"""A copy of the volume has the marker too, and the old files. It lacks the newest."""

import os
from collections import defaultdict
from functools import partial

from fence_db.connection import Database
from fence_db.protocol import volumes
from unlink_worker.errors import WorkerError
from unlink_worker.relay import Relay
from unlink_worker.storage import Storage, split

PATIENCE = 3
_SAMPLE = 5


def require_uploads(
    db: Database, storage: Storage, volume: str | None, relay: Relay | None = None
) -> None:
    newest = volumes.newest_uploads(db, volume)
    # The root and each mount below it can be an old copy by itself.
    mounts, by_mount = sorted(volumes.mounts(db), reverse=True), defaultdict(list)
    for path in filter(split, newest):
        by_mount[next((m for m in mounts if path.startswith(f"{m}/")), "")].append(path)
    for paths in by_mount.values():
        looks = [partial(_has, storage, path, newest[path]) for path in paths[:_SAMPLE]]
        answers = relay.run(looks, PATIENCE) if relay else [look() for look in looks]
        if len(answers) > 2 and 2 * answers.count(True) < len(answers):
            raise WorkerError(
                "StaleVolume",
                "the root lacks most of the newest artifacts, as an old copy would; check each "
                "mount. If they go elsewhere, run `unlink-worker storage adopt --no-uploads`",
            )


def _has(storage: Storage, path: str, size: int) -> bool:
    """A copy may have an earlier file under the same name."""
    try:
        return os.stat(path.encode(), dir_fd=storage.root).st_size == size
    except OSError:
        return False
