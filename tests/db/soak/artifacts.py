"""The application's artifacts: they are uploaded, shared, replaced, and swept into the queue."""

import hashlib
import time
from collections import Counter, deque
from typing import NamedTuple

from tests.db.soak.history import Change, Claim, File, Repository, Span, new_id
from tests.support import application
from tests.support.application import statements
from tests.support.seed import FILES_PER_DIRECTORY

_IMPORTED_FILES = 200
_PRESENT = "select id from artifacts"
_JOBS = "select artifact_id, id from artifact_deletion_jobs where artifact_id = any(%s)"


class Row(NamedTuple):
    file: File
    repository: Repository
    path: str
    kept_seconds: float = 0


class Artifacts:
    def __init__(self, writer, accounts, volume, history, chance):
        self._writer, self._accounts, self._volume = writer, accounts, volume
        self._history, self._chance = history, chance
        self._live = {}
        self._uploaded = Counter()
        self._lately_queued = deque(maxlen=30)

    def upload(self, count, repositories=None, *, attempt=None, kept_seconds=0):
        """Unless they are kept, the next sweep queues them. `attempt` names their directory."""
        rows = self._new_rows(count, repositories or self._accounts.active, attempt, kept_seconds)
        self._volume.store([row.file for row in rows])
        self._register(rows)
        return [row.file for row in rows]

    def upload_and_lose(self, count=1, attempt=None):
        """Rows whose files are not on the volume."""
        self._register(self._new_rows(count, self._accounts.active, attempt))

    def upload_shared(self):
        """Two tenants' rows on each path. One sweep may take both, or only the first."""
        self._register([self._another_row(file) for file in self.upload(6)])

    def share_queued(self):
        """A new owner for a file that a worker may be erasing."""
        if self._lately_queued:
            self._register([self._another_row(self._chance.choice(self._lately_queued))])

    def replace_result(self):
        repository = self._chance.choice(self._accounts.active)
        self._remove(lambda connection: statements.remove_result(connection, repository.run_id))
        self.upload(3, [repository], kept_seconds=20)

    def upload_over_queued(self):
        """Other content, of the same size, where a job points. Its row comes later, or never."""
        (file,) = self.upload(1)
        its_rows = [artifact for artifact, (live, _) in self._live.items() if live is file]

        def sweep_and_overwrite(connection):
            application.sweep(connection)
            # Before the commit: no worker can guard the instant between its last look and unlink.
            if connection.execute(_JOBS, [its_rows]).fetchone():
                file.content = self._chance.randbytes(len(file.content))
                self._volume.write(file)

        jobs = self._remove(sweep_and_overwrite)
        file.outdated_jobs, file.jobs = file.jobs, []
        if file.outdated_jobs and self._chance.random() < 0.8:
            self._writer.later(lambda: self._register([self._another_row(file)]))
        return jobs

    def begin_import(self):
        """Its transaction stays open. It would keep 0117's lock from a suspended account."""
        open_to_it = [each for each in self._accounts.active if not each.account.suspended]
        rows = self._new_rows(_IMPORTED_FILES, open_to_it)
        self._volume.store([row.file for row in rows])
        shared = list(self._lately_queued)[:2]
        rows += [Row(file, self._chance.choice(open_to_it), file.path) for file in shared]
        connection = self._writer.connect()

        def commit():
            with self._writer.attempt(connection=connection):
                connection.commit()
                self._note(added)
            connection.close()

        with self._writer.attempt(_arrival_of(rows), connection):
            added = _insert(connection, rows)
            self._writer.later(commit)
            return
        connection.close()

    def sweep(self):
        return self._remove(application.sweep)

    def expire_all(self):
        self._writer.connection.execute("update artifacts set retention_until = now()")
        self.sweep()

    def _new_rows(self, count, repositories, attempt=None, kept_seconds=0):
        rows = []
        for repository in self._chance.choices(repositories, k=count):
            self._uploaded[repository] += 1
            directory = attempt or self._uploaded[repository] // FILES_PER_DIRECTORY
            content = self._chance.randbytes(self._chance.randint(16, 512))
            file = File(f"{repository.run_id}/{directory}/{new_id()}.bin", content)
            self._history.files.append(file)
            rows.append(Row(file, repository, file.path, kept_seconds))
        return rows

    def _another_row(self, file):
        spelling = file.path.replace("/", self._chance.choice(["/", "/", "//", "/./"]))
        repository = self._chance.choice(self._accounts.active)
        return Row(file, repository, spelling, self._chance.choice([0, 0, 1]))

    def _register(self, rows):
        with self._writer.attempt(_arrival_of(rows)) as connection:
            self._note(_insert(connection, rows))

    def _note(self, added):
        for artifact, (file, repository, *_) in added.items():
            claim = Claim(repository, len(repository.homes) - 1, Span())
            file.claims.append(claim)
            self._live[artifact] = file, claim

    def _remove(self, statement):
        """Returns the jobs that it queued."""
        connection, sent = self._writer.connection, time.time()
        with self._writer.attempt(), connection.transaction():
            statement(connection)
        gone = self._live.keys() - {artifact for (artifact,) in connection.execute(_PRESENT)}
        jobs = dict(connection.execute(_JOBS, [list(gone)], prepare=False).fetchall())
        for artifact in gone:
            file, claim = self._live.pop(artifact)
            claim.life.end = sent
            if artifact in jobs:
                file.jobs.append(jobs[artifact])
                self._lately_queued.append(file)
        return list(jobs.values())


def _arrival_of(rows):
    return Change(paths={row.file.path for row in rows})


def _insert(connection, rows):
    added = {new_id(): row for row in rows}
    uploads = [
        {
            "id": artifact,
            "run_id": row.repository.run_id,
            "path": row.path,
            "sha256": hashlib.sha256(row.file.content).hexdigest(),
            "bytes": len(row.file.content),
            "seconds": row.kept_seconds,
        }
        for artifact, row in added.items()
    ]
    statements.add_artifacts(connection, uploads)
    return added
