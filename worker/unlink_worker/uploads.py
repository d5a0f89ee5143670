"""A copy of the volume has the marker too, and the old files. It lacks the newest."""

import os
from collections import defaultdict
from collections.abc import Iterable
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
    """A worker passes its `relay`, and its refusal is kept, so that later uploads cannot end it."""
    absent: list[str] = []
    for sample in [volumes.absent_uploads(db, volume), *_samples(db, volume)]:
        looks = [partial(_has, storage, path, size) for path, size in sample.items()]
        answers = relay.run(looks, PATIENCE) if relay else [look() for look in looks]
        if len(answers) > 2 and 2 * answers.count(True) < len(answers):
            absent = list(sample)
            break
    if absent:
        if relay:
            volumes.note_absent_uploads(db, absent)
        raise WorkerError(
            "StaleVolume",
            "the root lacks most of the newest artifacts, as an old copy would; check each "
            "mount. If they go elsewhere, run `unlink-worker storage adopt --no-uploads`",
        )


def _samples(db: Database, volume: str | None) -> Iterable[dict[str, int]]:
    """The root and each mount below it can be an old copy by itself."""
    mounts = sorted(volumes.mounts(db), reverse=True)
    samples: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for path, size in volumes.newest_uploads(db, volume).items():
        sample = samples[next((mount for mount in mounts if path.startswith(f"{mount}/")), "")]
        if split(path) and len(sample) < _SAMPLE:
            sample[path] = size
    return samples.values()


def _has(storage: Storage, path: str, size: int) -> bool:
    """A copy may have an earlier file under the same name."""
    try:
        return os.stat(path.encode(), dir_fd=storage.root).st_size == size
    except OSError:
        return False
