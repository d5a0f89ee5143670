"""Looking once for each upload, so that one that went astray never passes for missing."""

import os
import time
from contextlib import suppress
from functools import partial

from fence_db.connection import Database
from fence_db.protocol import volumes
from fence_db.protocol.volumes import Upload
from unlink_worker.inspection import UPLOAD_SECONDS
from unlink_worker.relay import Relay
from unlink_worker.storage import Directory, Storage, split

_PATIENCE, _MOST_THREADS = 3, 64
_SECONDS_BETWEEN = 5


class Sightings:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._relay = Relay(_PATIENCE, _MOST_THREADS)
        self._due_at = 0.0

    def check_some(self, db: Database) -> None:
        """Only while every part of the volume is the right one."""
        if time.monotonic() < self._due_at:
            return
        self._due_at = time.monotonic() + _SECONDS_BETWEEN
        if uploads := volumes.unchecked_uploads(db):
            deadline = time.monotonic() + _PATIENCE
            answers = self._relay.run(partial(self._is_there, deadline), zip(uploads))
            seen = {upload.id for upload, is_there in answers if is_there is True}
            volumes.record_uploads(db, uploads, seen)

    def _is_there(self, deadline: float, upload: Upload) -> bool:
        """An earlier file of the same name does not count. Nor does one that time ran out for."""
        storage, place = self._storage, split(upload.path)
        if not place or time.monotonic() > deadline:
            return False
        with suppress(OSError), Directory(storage.root, place[0], storage.parts) as directory:
            file = os.stat(place[1], dir_fd=directory)
            is_new = file.st_mtime > upload.uploaded_at.timestamp() - UPLOAD_SECONDS
            return is_new and file.st_size == upload.bytes
        return False
