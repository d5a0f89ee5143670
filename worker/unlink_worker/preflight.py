"""What a worker will need, checked ahead of a cutover. Nothing here changes anything."""

import time
from collections.abc import Iterator

from fence_db.connection import Database
from fence_db.errors import DatabaseError, Refused, Unavailable
from fence_db.facts import Problem
from fence_db.install.rehearsal import of_worker
from fence_db.observe.state import observe_schema, reach
from fence_db.protocol import volumes
from unlink_worker import counts, environment, marker, settings, witness
from unlink_worker.errors import WorkerError
from unlink_worker.readiness import not_erasable, usable_schema
from unlink_worker.storage import Storage


def find_problems(*, before_prepare: bool, identity: str | None, patience: int) -> list[Problem]:
    try:
        settings.Settings.from_environment()
        storage = environment.storage()
        with environment.database() as db:
            _await_answer(db, time.monotonic() + patience)
            return list((_early_problems if before_prepare else _problems)(db, storage, identity))
    except (DatabaseError, WorkerError) as error:
        return [Problem(error.reason, str(error))]


def _await_answer(db: Database, deadline: float) -> None:
    """A proxy or a mesh in a sidecar may start after us."""
    while True:
        try:
            reach(db)
            return
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def _early_problems(db: Database, storage: Storage, identity: str | None) -> Iterator[Problem]:
    sample: dict[str, bool] = {}
    try:
        _require_identity(observe_schema(db).identity, identity)
        sample = volumes.sample_paths(db)
    except Refused as refusal:
        # The workers' grants come once the database is prepared.
        if refusal.reason != "PermissionDenied":
            raise
    sights = (storage.look(path, any_mount=True) for path in sample)
    if any(sample.values()) and not marker.read(storage) and "present" not in sights:
        yield Problem(
            "VolumeUnrecognised",
            "the root has none of the files that the database names; check the mount. If it is "
            "right, run `fence-db prepare` and then `unlink-worker storage adopt`",
        )
    yield from _obstacles(storage, sample)


def _problems(db: Database, storage: Storage, identity: str | None) -> Iterator[Problem]:
    facts = usable_schema(db)
    _require_identity(facts.identity, identity)
    if not facts.is_prepared:
        raise WorkerError("NotPrepared", "the database is not prepared; run `fence-db prepare`")
    if failures := of_worker(db).failures:
        yield from failures
        return
    try:
        witness.require_in_use(db, storage, marker.recognise(db, storage, write=False))
        counts.require_writable(storage)
    except WorkerError as error:
        yield Problem(error.reason, str(error))
    yield from _obstacles(storage, volumes.sample_paths(db))


def _require_identity(found: str, wanted: str | None) -> None:
    if wanted not in (None, found):
        raise WorkerError("WrongDatabase", f"DATABASE_URL leads to database {found}, not {wanted}")


def _obstacles(storage: Storage, sample: dict[str, bool]) -> Iterator[Problem]:
    obstacles = set(map(storage.obstacle, ["", *sample]))
    yield from map(not_erasable, sorted(filter(None, obstacles)))
