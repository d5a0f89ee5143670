"""What may happen to a file, judged only by what the database has acknowledged to its clients."""

from dataclasses import dataclass

from tests.db.interleavings.stepper import Violation


@dataclass(frozen=True)
class Owns:
    login: str
    path: str


@dataclass(frozen=True)
class Inherits:
    """By a rename or a transfer. The former name stays an owner."""

    login: str
    former: str


@dataclass(frozen=True)
class Live:
    path: str


@dataclass(frozen=True)
class Held:
    login: str


@dataclass(frozen=True)
class Paused:
    login: str | None  # None for all deletion


_UNRESOLVED = """
    select token::text from artifact_unlink_fences
    join artifact_deletion_jobs job on job.id = deletion_job_id
    where token = any(%s::uuid[]) and settled_at is null
"""
# A deleted installation takes its jobs and its audit log with it.
_UNAUDITED = """
    select from artifact_unlink_fences join artifact_deletion_jobs job on job.id = deletion_job_id
    where job.installation_id = any(%s) and token = any(%s::uuid[]) and 1 <> (
        select count(*) from audit_events
        where installation_id = job.installation_id and subject_id = job.artifact_id
            and event_type = 'artifact.object.deleted' and metadata ->> 'outcome' = outcome
    )
"""
_UNFINISHED = """
    select storage_path from artifact_deletion_jobs
    where installation_id = any(%s) and status <> 'completed'
"""


def require(condition, violation):
    if not condition:
        raise Violation(violation)


class Guarantees:
    def __init__(self, site):
        self._site = site
        self.facts = set()
        self._erased = set()
        self._fenced = []
        self._settled = []

    def claimed(self, jobs):
        fenced = {job.id for job in self._unresolved()}
        require(fenced.isdisjoint(job.id for job in jobs), "G3: a fenced job is claimed again")

    def fencing(self, job, synchronous_commit):
        """The fence's commit is about to be sent."""
        require(synchronous_commit == "on", "G2: a crash could lose the fence")
        require(not self._is_paused(job.path), "G5: a fence begins during a pause")
        self._fenced.append(job)

    def unlink(self, job):
        if job.path in self._erased:
            return "missing"
        self._require_unprotected(job.path)
        self._erased.add(job.path)
        return "deleted"

    def settled(self, job):
        self._settled.append(job)

    def refused(self, write, sqlstate, expected):
        """Only a fence excuses a failure, and only an unresolved one excuses our refusal."""
        guarantee = "G4" if any(isinstance(fact, Held) for fact in write.makes) else "G15"
        fences = self._unresolved() if sqlstate == "B4401" else self._fenced
        require(sqlstate == expected and fences, f"{guarantee}: {write.name} fails with {sqlstate}")
        self.facts |= {Paused(fact.login) for fact in write.makes if isinstance(fact, Held)}
        if sqlstate == "B4401":
            self.facts |= set(map(Paused, write.pauses_if_refused))

    def check_fences(self):
        """After every step, so also before each unlink. It reads on a connection of its own."""
        if tokens := [job.token for job in self._unresolved()]:
            found = self._site.rows(_UNRESOLVED, tokens)
            require(len(found) == len(tokens), "G2, G3: a fence or its job is not there")

    def check_end(self, installations):
        self.check_fences()
        stuck = [job.path for job in self._unresolved()]
        for path in stuck:
            # Its worker may only be frozen, and unlink it yet.
            self._require_unprotected(path)
        unaudited = self._site.rows(_UNAUDITED, installations, [j.token for j in self._settled])
        require(not unaudited, "G3: a fence is not settled with exactly one audit row")
        for (path,) in self._site.rows(_UNFINISHED, installations):
            is_kept = self._is_held(path) or self._is_paused(path) or Live(path) in self.facts
            require(is_kept or path in stuck, "G5: a file that nothing keeps is not erased")

    def _require_unprotected(self, path):
        require(not self._is_held(path), "G1: a held file is unlinked")
        require(Live(path) not in self.facts, "G1: a live artifact's file is unlinked")

    def _unresolved(self):
        return [job for job in self._fenced if job not in self._settled]

    def _is_held(self, path):
        return any(Held(login) in self.facts for login in self._owners(path))

    def _is_paused(self, path):
        return any(Paused(login) in self.facts for login in [None, *self._owners(path)])

    def _owners(self, path):
        direct = {f.login for f in self.facts if isinstance(f, Owns) and f.path == path}
        heirs = {f.login for f in self.facts if isinstance(f, Inherits) and f.former in direct}
        return direct | heirs
