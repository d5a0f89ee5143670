"""A cutover's database connections, kept open until its Secrets change."""

import base64
import hashlib
import math
import time

from cutover_operator.controller.api import Api
from cutover_operator.decision.blockers import Blockers
from cutover_operator.kube import KubeError
from cutover_operator.models.reasons import Reason
from cutover_operator.models.spec import DatabaseSpec, SecretKeyRef
from cutover_operator.models.status import Blocker
from fence_db.connection import Database
from fence_db.errors import DatabaseError, Refused, Unavailable
from fence_db.facts import DatabaseFacts, Problem
from fence_db.install import rehearsal
from fence_db.observe import state
from fence_db.url import connection_parameters

_REASONS = {
    "Busy": Reason.DATABASE_BUSY,
    "LiveLease": Reason.DATABASE_BUSY,
    "OwnedByAnother": Reason.DATABASE_OWNED_BY_ANOTHER,
}
_RETRY_SECONDS = 15


class Logins:
    """`owner` changes the schema. `worker` is the workers' login, and may be the same."""

    def __init__(self, api: Api, say: Blockers) -> None:
        self._api = api
        self._say = say
        self._credentials: tuple[str | None, ...] = ()
        self._worker_secret = self._owner_secret = ""
        self._rehearse_at = 0.0
        self._failures: list[Problem] = []
        self.endpoint = ""
        self.owner: Database | None = None
        self.worker: Database | None = None

    def refresh(self, spec: DatabaseSpec) -> list[Blocker]:
        """Reads only the Secrets that the cutover names."""
        refs = spec.secret_key_ref, spec.migration_secret_key_ref, spec.ca_secret_key_ref
        secrets = {}
        for name in sorted({ref.name for ref in refs if ref}):
            try:
                secrets[name] = self._api.find("Secret", name)
            except KubeError as error:
                if error.status != 403:
                    raise
                self.close()
                return [self._say.kubernetes_refused(f"Secret/{name}", str(error))]

        def text(ref: SecretKeyRef | None) -> str | None:
            data = ref and (secrets[ref.name] or {}).get("data", {}).get(ref.key)
            return base64.b64decode(data).decode(errors="replace").strip() if data else None

        credentials = url, owner_url, ca_pem = tuple(map(text, refs))
        missing = [
            self._say.secret_missing(ref, exists=secrets[ref.name] is not None)
            for ref, value in zip(refs, credentials, strict=True)
            if ref and not value
        ]
        self._worker_secret = spec.secret_key_ref.name
        self._owner_secret = (spec.migration_secret_key_ref or spec.secret_key_ref).name
        if missing or credentials != self._credentials:
            self.close()
        if missing or self.worker or not url:
            return missing
        try:
            self.endpoint = _endpoint(url, ca_pem)
            worker = _database(url, ca_pem)
            self.owner, self.worker = _database(owner_url, ca_pem) if owner_url else worker, worker
        except DatabaseError as error:
            return [self.blocker(error, self._worker_secret)]
        self._credentials = credentials
        return []

    def observe(self) -> tuple[DatabaseFacts | None, list[Blocker]]:
        if not self.owner:
            return None, []
        try:
            facts = state.observe(self.owner)
            return facts, self._rehearse(self.owner, facts)
        except DatabaseError as error:
            return None, [self.blocker(error)]

    def _rehearse(self, owner: Database, facts: DatabaseFacts) -> list[Blocker]:
        """So that what the server or the login cannot do shows before anyone signs."""
        if facts.stage not in ("unprepared", "aborted") or facts.problems:
            return []
        if time.monotonic() > self._rehearse_at:
            self._failures = rehearsal.of_cutover(owner)
            self._rehearse_at = time.monotonic() + _RETRY_SECONDS if self._failures else math.inf
        return [self.blocker(Refused(each.reason, each.message)) for each in self._failures[:1]]

    def check_worker_login(self, facts: DatabaseFacts) -> list[Blocker]:
        """A separate login must reach the database that is migrated."""
        if not self.worker or self.worker is self.owner:
            return []
        try:
            identity = state.observe(self.worker).identity
        except DatabaseError as error:
            # Its grants are on objects that preparing creates.
            expected = facts.stage == "unprepared" and error.sqlstate == "42501"
            return [] if expected else [self.blocker(error, self._worker_secret)]
        why = f"names another database than Secret/{self._owner_secret}. Point both at one"
        return (
            []
            if identity == facts.identity
            else [self._say.database_changed(self._worker_secret, why)]
        )

    def blocker(self, error: DatabaseError, secret: str | None = None) -> Blocker:
        reason = _REASONS.get(error.reason, Reason.DATABASE_REFUSED)
        if isinstance(error, Unavailable):
            reason = Reason.DATABASE_UNAVAILABLE
        return self._say.database(reason, secret or self._owner_secret, f"{error.reason}: {error}")

    def close(self) -> None:
        for database in filter(None, (self.owner, self.worker)):
            database.close()
        self.owner = self.worker = None
        self._rehearse_at = 0.0


def _endpoint(url: str, ca_pem: str | None) -> str:
    parameters = connection_parameters(url, ca_pem and "unread", untrusted=True)
    place = [parameters.get(name) for name in ("host", "hostaddr", "port", "dbname")]
    return hashlib.sha256(repr(place).encode()).hexdigest()[:16]


def _database(url: str, ca_pem: str | None) -> Database:
    return Database(url, application_name="deletion-cutover", ca_pem=ca_pem, untrusted=True)
