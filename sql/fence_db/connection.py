"""The one way to PostgreSQL: bounded in time, free of session state, and discreet in errors."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, Self

import psycopg
from psycopg import generators
from psycopg.rows import namedtuple_row

from fence_db import explanations
from fence_db.errors import Refused, Unavailable
from fence_db.url import addresses_in, connection_parameters

Rows = list[Any]
Values = Sequence[object] | Mapping[str, object] | None


class _Connection(psycopg.Connection[Any]):
    """Gives up on a silent peer, which statement_timeout and keepalives cannot do for a proxy."""

    patience: float | None = None

    @property
    def is_to_standby(self) -> bool:
        return not self.closed and self.pgconn.parameter_status(b"in_hot_standby") == b"on"

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, timeout or self.patience)


class Database:
    """One lazy connection, shared safely between threads, and opened again after a failure."""

    def __init__(
        self,
        url: str,
        *,
        application_name: str,
        ca_pem: str | None = None,
        untrusted: bool = False,
        search_domain: str | None = None,
    ) -> None:
        """A short host name is looked for in `search_domain` first."""
        self._url = url
        self._application_name = application_name
        self._ca_pem = ca_pem
        self._untrusted = untrusted
        self._search_domain = search_domain
        self._lock = threading.RLock()
        self._connection: _Connection | None = None
        self._in_transaction = False
        self._commit_unconfirmed = False

    @classmethod
    def from_environment(cls, application_name: str) -> Self:
        if not (url := os.environ.get("DATABASE_URL", "").strip()):
            raise Refused("MissingUrl", "set DATABASE_URL to the application's database")
        return cls(url, application_name=application_name, ca_pem=os.environ.get("DATABASE_CA_PEM"))

    @classmethod
    def like(cls, other: "Database") -> Self:
        """A connection of its own, to the same place."""
        return cls(
            other._url,
            application_name=other._application_name,
            ca_pem=other._ca_pem,
            untrusted=other._untrusted,
            search_domain=other._search_domain,
        )

    def bounds(self, timeout: int) -> str:
        """Statements that put our time limits in place of the server's and the role's."""
        with self._borrow(timeout + 2) as connection:
            has_transaction_timeout = connection.info.server_version >= 170000
        return (
            "set local transaction_timeout = 0; " * has_transaction_timeout
            + f"set local statement_timeout = '{timeout}s'; "
            + f"set local lock_timeout = '{min(timeout / 2.5, 4)}s'; "
        )

    def run(self, query: str, values: Values = None, timeout: int = 10) -> Rows:
        """Send statements as one transaction in one round trip, and return the last one's rows."""
        return self.run_bare(self.bounds(timeout) + query, values, timeout + 2)

    def one(self, query: str, values: Values = None, timeout: int = 10) -> Any:
        return self.run(query, values, timeout)[0]

    def run_bare(self, query: str, values: Values, patience: int) -> Rows:
        with self._borrow(patience) as connection:
            cursor = connection.execute(query.encode(), values).set_result(-1)
            return cursor.fetchall() if cursor.description else []

    def run_back_to_back(self, transactions: Sequence[Sequence[str]], patience: int) -> None:
        """Send them all before any answer comes, so that a pooler keeps them on one connection.

        Each runs even if an earlier one failed.
        """
        with self._borrow(patience) as connection:
            wire = connection.pgconn
            wire.enter_pipeline_mode()
            for statements in transactions:
                for statement in statements:
                    wire.send_query_params(statement.encode(), None)
                wire.pipeline_sync()
            connection.wait(generators.send(wire))
            answers = sum(len(statements) + 1 for statements in transactions)
            results = [connection.wait(generators.fetch_many(wire)) for _ in range(answers)]
            wire.exit_pipeline_mode()
            for result in chain.from_iterable(results):
                if result.status == psycopg.pq.ExecStatus.FATAL_ERROR:
                    raise psycopg.errors.error_from_result(result)

    @contextmanager
    def transaction(self, idle_limit: int = 10, *, roll_back: bool = False) -> Iterator[None]:
        """The server ends it if we fall silent, so that a lost client leaves no lock behind.

        Inside another, it is a savepoint.
        """
        with self._borrow(12) as connection, connection.transaction(force_rollback=roll_back):
            was_in_transaction, self._in_transaction = self._in_transaction, True
            try:
                self.run(f"set local idle_in_transaction_session_timeout = '{idle_limit}s'")
                yield
            finally:
                self._in_transaction = was_in_transaction

    def cancel(self) -> None:
        """From another thread: fail the statement that is running, if there is one."""
        if connection := self._connection:
            with suppress(psycopg.Error):
                connection.cancel_safe(timeout=5)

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
            explained = explanations.of_statement(error)
            if isinstance(explained, Unavailable):
                self.close()
            raise explained from None
        finally:
            # After a failover, the same name may soon lead to the new primary.
            if self._connection and self._connection.is_to_standby and not self._in_transaction:
                self.close()
            self._lock.release()

    def _connect(self) -> _Connection:
        # libpq reads a CA only from a file, and a pod's root file system is read-only.
        with os.fdopen(os.memfd_create("ca"), "w") as ca:
            print(self._ca_pem, file=ca, flush=True)
            ca_file = f"/proc/self/fd/{ca.fileno()}" if self._ca_pem else None
            parameters = connection_parameters(self._url, ca_file, self._untrusted)
            if self._search_domain:
                parameters |= addresses_in(self._search_domain, parameters)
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
                raise explanations.of_connecting(error) from None
        connection.add_notice_handler(self._notice)
        return connection

    def _notice(self, notice: psycopg.errors.Diagnostic) -> None:
        # A cancelled wait for a synchronous standby commits locally, with only this warning.
        if notice.source_function == "SyncRepWaitForLSN":
            self._commit_unconfirmed = True
