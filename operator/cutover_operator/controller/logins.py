"""A cutover's database connections, kept open until its Secrets change."""

import hmac

from cutover_operator.cluster import reads
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import KubeError
from cutover_operator.cluster.views import Secret
from cutover_operator.decision.blockers import Blockers
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.spec import DatabaseSpec, SecretKeyRef
from cutover_operator.resources.status import Blocker
from fence_db.connection import Database
from fence_db.errors import DatabaseError, Unavailable
from fence_db.facts import DatabaseFacts, Problem, Rehearsal
from fence_db.install import rehearsal
from fence_db.observe import state
from fence_db.url import is_loopback

_REASONS = {
    "Busy": Reason.DATABASE_BUSY,
    "LiveLease": Reason.DATABASE_BUSY,
    "OwnedByAnother": Reason.DATABASE_OWNED_BY_ANOTHER,
}
_BEHIND_A_SIDECAR = (
    ". Its host is a pod's own address, as for a proxy sidecar. Give the operator a URL that works "
    "from any pod, in spec.database.migrationSecretKeyRef"
)


class Logins:
    """`owner` changes the schema. `worker` is the workers' login, and may be the same."""

    def __init__(self, api: Api, say: Blockers) -> None:
        self._api = api
        self._say = say
        self._credentials: tuple[str | None, ...] = ()
        self._worker_secret = self._owner_secret = self._advice = ""
        # Changes with what the workers read from their Secrets, and tells nothing of it.
        self.digest = ""
        self.owner: Database | None = None
        self.worker: Database | None = None

    def refresh(self, spec: DatabaseSpec) -> list[Blocker]:
        """Reads only the Secrets that the cutover names."""
        refs = spec.secret_key_ref, spec.migration_secret_key_ref, spec.ca_secret_key_ref
        secrets: dict[str, Secret | None] = {}
        for name in sorted({ref.name for ref in refs if ref}):
            try:
                secrets[name] = reads.secret(self._api, name)
            except KubeError as error:
                if error.status != 403:
                    raise
                self.close()
                return [self._say.kubernetes_refused(f"Secret/{name}", str(error))]

        def text(ref: SecretKeyRef | None) -> str | None:
            return secret.texts.get(ref.key) if ref and (secret := secrets[ref.name]) else None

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
        if missing or not (url and (secret := secrets[self._worker_secret])):
            return missing
        # Keyed by what only a reader of the Secret knows, so that no password can be guessed.
        self.digest = hmac.digest(secret.uid.encode(), f"{url} {ca_pem}".encode(), "sha256").hex()
        if not self.owner:
            self._credentials = credentials
            self._advice = _BEHIND_A_SIDECAR * is_loopback(owner_url or url)
            self.owner = self._database(owner_url or url, ca_pem)
            # Behind a sidecar, only the preflight can try the workers' login.
            is_separate = owner_url and not is_loopback(url)
            self.worker = self._database(url, ca_pem) if is_separate else self.owner
        return []

    def observe(self) -> tuple[DatabaseFacts | None, list[Blocker]]:
        if not self.owner:
            return None, []
        try:
            facts = state.observe(self.owner)
        except DatabaseError as error:
            return None, [self.blocker(error)]
        return facts, self._worker_login_faults(facts)

    def try_afresh(self) -> list[Blocker]:
        """An open connection outlives its password."""
        if not self.owner:
            return []
        url, owner_url, ca_pem = self._credentials
        urls = {self._owner_secret: owner_url or url}
        if self.worker is not self.owner:
            urls[self._worker_secret] = url
        return [self._say.login_refused(name) for name in urls if self._refuses(urls[name], ca_pem)]

    def rehearse(self) -> Rehearsal:
        assert self.owner
        try:
            return rehearsal.of_migrator(self.owner)
        except DatabaseError as error:
            return Rehearsal([Problem(error.reason, str(error))])

    def blocker(self, error: DatabaseError, secret: str | None = None) -> Blocker:
        why = f"{error.reason}: {error}"
        reason = _REASONS.get(error.reason, Reason.DATABASE_REFUSED)
        if isinstance(error, Unavailable):
            reason, why = Reason.DATABASE_UNAVAILABLE, why + self._advice
        return self._say.database(reason, secret or self._owner_secret, why)

    def close(self) -> None:
        for database in filter(None, (self.owner, self.worker)):
            database.close()
        self.owner = self.worker = None

    def _worker_login_faults(self, facts: DatabaseFacts) -> list[Blocker]:
        """A separate login must reach the database that is migrated."""
        if not self.worker or self.worker is self.owner:
            return []
        try:
            if state.observe_schema(self.worker).identity == facts.identity:
                return []
        except DatabaseError as error:
            # Its grants are on objects that preparing creates.
            is_expected = facts.stage == "unprepared" and error.sqlstate == "42501"
            return [] if is_expected else [self.blocker(error, self._worker_secret)]
        why = f"names another database than Secret/{self._owner_secret}. Point both at one"
        return [self._say.database_changed(self._worker_secret, why)]

    def _refuses(self, url: str | None, ca_pem: str | None) -> bool:
        assert url
        try:
            with self._database(url, ca_pem) as fresh:
                state.reach(fresh)
        except DatabaseError as error:
            return error.reason == "LoginRefused"
        return False

    def _database(self, url: str, ca_pem: str | None) -> Database:
        return Database(
            url,
            application_name="deletion-cutover",
            ca_pem=ca_pem,
            untrusted=True,
            # The URL was written for pods in the cutover's namespace, which is not ours.
            search_domain=f"{self._api.namespace}.svc",
        )
