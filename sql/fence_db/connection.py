"""The one way to PostgreSQL: bounded in time, free of session state, and discreet in errors."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import psycopg
from psycopg.rows import namedtuple_row

from fence_db.errors import DatabaseError, Refused, Unavailable
from fence_db.url import connection_parameters

Rows = list[Any]

# libpq gives no SQLSTATE for a failed connection, and its text names the host and the user.
_CONNECT_FAILURES = [
    ("authentication failed", "LoginRefused", "the database refused the login"),
    ("no password supplied", "LoginRefused", "the database wants a password"),
    ("pg_hba.conf", "LoginRefused", "the database's pg_hba.conf does not admit this login"),
    ("not permitted to log in", "LoginRefused", "the role may not log in"),
    ("does not exist", "LoginRefused", "the database, the role or a file in the URL is missing"),
    ("permission denied", "LoginRefused", "the login may not connect to this database"),
    ("certificate", "TlsFailed", "the server's certificate does not verify; check its CA and name"),
    ("does not support SSL", "TlsFailed", "the URL asks for TLS, and the server has none"),
]

_REFUSALS = {
    "3F000": ("SchemaMissing", "the database has not been prepared for a cutover"),
    "42P01": ("SchemaMissing", "a table is missing; check the database, and that 0104 is applied"),
    "42883": ("SchemaMissing", "a function is missing; check that 0104 is applied"),
    "55P03": ("Busy", "another transaction held a lock for too long; try again"),
    "40P01": ("Busy", "the step met another transaction's locks; try again"),
    "57014": ("TimedOut", "the database took too long"),
    "B4401": ("Fenced", "an unlink is unresolved; see `unlink-worker fences list`"),
    "B4402": ("WrongIsolation", "holds and fences need READ COMMITTED"),
}


class _Connection(psycopg.Connection[Any]):
    """Gives up on a silent peer, which statement_timeout and keepalives cannot do for a proxy."""

    patience: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, timeout or self.patience)


class Database:
    """One lazy connection, shared safely between threads, and opened again after a failure."""

    def __init__(
        self, url: str, *, application_name: str, ca_pem: str | None = None, untrusted: bool = False
    ) -> None:
        self._url = url
        self._application_name = application_name
        self._ca_pem = ca_pem
        self._untrusted = untrusted
        self._lock = threading.RLock()
        self._connection: _Connection | None = None
        self._in_transaction = False
        self._commit_unconfirmed = False

    @classmethod
    def from_environment(cls, application_name: str) -> Self:
        if not (url := os.environ.get("DATABASE_URL", "").strip()):
            raise Refused("MissingUrl", "set DATABASE_URL to the application's database")
        return cls(url, application_name=application_name, ca_pem=os.environ.get("DATABASE_CA_PEM"))

    def twin(self) -> "Database":
        return Database(
            self._url,
            application_name=self._application_name,
            ca_pem=self._ca_pem,
            untrusted=self._untrusted,
        )

    def run(self, query: str, values: Sequence[object] | None = None, timeout: int = 10) -> Rows:
        """Send statements as one transaction in one round trip, and return the last one's rows."""
        bounds = (
            f"set local statement_timeout = '{timeout}s'; "
            f"set local lock_timeout = '{min(timeout / 2.5, 4)}s'; "
        )
        return self.run_bare(bounds + query, values, timeout + 2)

    def one(self, query: str, values: Sequence[object] | None = None, timeout: int = 10) -> Any:
        return self.run(query, values, timeout)[0]

    def run_bare(self, query: str, values: Sequence[object] | None, patience: int) -> Rows:
        with self._borrow(patience) as connection:
            cursor = connection.execute(query.encode(), values).set_result(-1)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self, idle_limit: int = 10) -> Iterator[None]:
        """The server ends it if we fall silent, so that a lost client leaves no lock behind.

        Inside another, it is a savepoint.
        """
        with self._borrow(12) as connection, connection.transaction():
            was_in_transaction, self._in_transaction = self._in_transaction, True
            try:
                self.run(f"set local idle_in_transaction_session_timeout = '{idle_limit}s'")
                yield
            finally:
                self._in_transaction = was_in_transaction

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _borrow(self, patience: int) -> Iterator[_Connection]:
        if not self._lock.acquire(timeout=patience):
            raise Unavailable("DatabaseUnreachable", "an earlier request is still unanswered")
        try:
            if self._in_transaction and not self._connection:
                raise Unavailable("ConnectionLost", "the connection ended inside a transaction")
            self._connection = self._connection or self._connect()
            self._connection.patience = patience
            self._commit_unconfirmed = False
            yield self._connection
            if self._commit_unconfirmed:
                raise Unavailable("CommitUnconfirmed", "no standby confirmed the commit")
        except UnicodeEncodeError:
            raise Refused("BadText", "an argument is not valid UTF-8") from None
        except psycopg.Error as error:
            explained = _explain(error)
            if isinstance(explained, Unavailable):
                self.close()
            raise explained from None
        finally:
            self._lock.release()

    def _connect(self) -> _Connection:
        # libpq reads a CA only from a file, and a pod's root file system is read-only.
        with os.fdopen(os.memfd_create("ca"), "w") as ca:
            print(self._ca_pem, file=ca, flush=True)
            ca_file = f"/proc/self/fd/{ca.fileno()}" if self._ca_pem else None
            parameters = connection_parameters(self._url, ca_file, self._untrusted)
            parameters["application_name"] = self._application_name
            try:
                connection = _Connection.connect(
                    psycopg.conninfo.make_conninfo("", **parameters),
                    autocommit=True,
                    prepare_threshold=None,
                    cursor_factory=psycopg.ClientCursor,
                    row_factory=namedtuple_row,
                )
            except (psycopg.Error, UnicodeError) as error:
                for text, reason, message in _CONNECT_FAILURES:
                    if text in str(error):
                        raise Refused(reason, message) from None
                raise Unavailable("DatabaseUnreachable", "the database cannot be reached") from None
        connection.add_notice_handler(self._notice)
        return connection

    def _notice(self, notice: psycopg.errors.Diagnostic) -> None:
        # A cancelled wait for a synchronous standby commits locally, with only this warning.
        if notice.source_function == "SyncRepWaitForLSN":
            self._commit_unconfirmed = True


def _explain(error: psycopg.Error) -> DatabaseError:
    state, said = error.sqlstate, error.diag.message_primary or ""
    if state is None and isinstance(error, psycopg.DataError):
        return Refused("BadText", "PostgreSQL cannot store text with a NUL character")
    if state is None or error.diag.severity_nonlocalized != "ERROR" or state.startswith("08"):
        return Unavailable("ConnectionLost", "the connection to the database was lost", state)
    if state == "25006":
        # The next connection may find the primary.
        return Unavailable("ReadOnlyDatabase", "the database is a standby, or read-only", state)
    if state.startswith(("B44", "55P03")) and error.diag.schema_name == "deletion_cutover":
        return Refused(error.diag.constraint_name or "Refused", said, state)
    if state == "42501":
        # These messages name only a table, a schema or a role.
        if error.diag.source_function == "check_enable_rls":
            return Refused("RowSecurity", f"{said}; the login must own it or have BYPASSRLS", state)
        return Refused("PermissionDenied", f"{said}; see `fence-db roles`", state)
    unknown = ("DatabaseError", f"the database refused the step: {type(error).__name__} ({state})")
    return Refused(*_REFUSALS.get(state, unknown), state)
