"""The database and the volume that this process's environment names."""

from fence_db.connection import Database
from unlink_worker import settings
from unlink_worker.storage import Storage


def database() -> Database:
    return Database.from_environment("unlink-worker")


def storage() -> Storage:
    return Storage(settings.storage_root())
