"""From the server's and libpq's errors, which may quote anything, to words that are safe."""

import psycopg

from fence_db.errors import DatabaseError, Refused, Unavailable

_UNVERIFIED = (
    "the server's certificate does not verify. Give its CA with DATABASE_CA_PEM or caSecretKeyRef; "
    "if it does not name the host, also set sslmode=verify-ca"
)

# libpq gives no SQLSTATE for a failed connection, and its text names the host and the user.
_CONNECT_FAILURES = [
    ("authentication failed", "LoginRefused", "the database refused the login"),
    ("no password supplied", "LoginRefused", "the database wants a password"),
    ("pg_hba.conf", "LoginRefused", "the database's pg_hba.conf does not admit this login"),
    ("not permitted to log in", "LoginRefused", "the role may not log in"),
    ("does not exist", "LoginRefused", "the database, the role or a file in the URL is missing"),
    ("permission denied", "LoginRefused", "the login may not connect to this database"),
    ("certificate", "TlsFailed", _UNVERIFIED),
    ("does not support SSL", "TlsFailed", "the URL asks for TLS, and the server has none"),
]

_UNDEFINED = ("42P01", "42703", "42883")

_REFUSALS = {
    "3F000": ("SchemaMissing", "the database has not been prepared for a cutover"),
    "0A000": ("Unsupported", "the server does not offer something that this step needs"),
    "53100": ("DiskFull", "the database's disk is full"),
    "55P03": ("Busy", "another transaction held a lock for too long; try again"),
    "40P01": ("Busy", "the step met another transaction's locks; try again"),
    "57014": ("TimedOut", "the database took too long"),
    "B4401": ("Fenced", "an unlink is unresolved; see `unlink-worker fences list`"),
    "B4402": ("WrongIsolation", "holds and fences need READ COMMITTED"),
}


def of_connecting(error: Exception) -> DatabaseError:
    for text, reason, message in _CONNECT_FAILURES:
        if text in str(error):
            return Refused(reason, message)
    return Unavailable("DatabaseUnreachable", "the database cannot be reached")


def of_statement(error: psycopg.Error) -> DatabaseError:
    state, said = error.sqlstate, error.diag.message_primary or ""
    if state is None and isinstance(error, psycopg.DataError):
        return Refused("BadText", "PostgreSQL cannot store text with a NUL character")
    if state is None or error.diag.severity_nonlocalized != "ERROR" or state.startswith("08"):
        return Unavailable("ConnectionLost", "the connection to the database was lost", state)
    if state == "25006":
        # The next connection may find the primary.
        return Unavailable("ReadOnlyDatabase", "the database is a standby, or read-only", state)
    is_ours = (error.diag.schema_name or "").startswith("deletion_cutover")
    is_raised = error.diag.source_function == "exec_stmt_raise"
    if is_raised and is_ours:
        return Refused(error.diag.constraint_name or "Refused", said, state)
    if is_raised and state not in _REFUSALS:
        # The application's own RAISE: its text could say anything, and its code means little.
        message = f"a trigger or function refused the step: {type(error).__name__} ({state})"
        return Refused("DatabaseError", message, "P0001")
    if state == "42501":
        # These messages name only a table, a schema or a role.
        if error.diag.source_function == "check_enable_rls":
            return Refused("RowSecurity", f"{said}; this login must see every row", state)
        return Refused("PermissionDenied", f"{said}; apply `fence-db roles`, or grant it", state)
    if state in _UNDEFINED:
        # These name only a table, a column or a function.
        advice = "check the database and its migrations. After a restore, run `fence-db prepare`"
        return Refused("SchemaMissing", f"{said}; {advice}", state)
    unknown = ("DatabaseError", f"the database refused the step: {type(error).__name__} ({state})")
    return Refused(*_REFUSALS.get(state, unknown), state)
