"""Errors whose text is safe to show: no URL, password, tenant, path or server DETAIL."""

# SQLSTATEs: unsupported, wrong transaction state, no such schema, no such object or privilege,
# out of resources, I/O, and our own two for a whole database.
_SITE_FAULTS = ("0A", "25", "3F", "42", "53", "58", "B4402", "B4403")
# The reasons of a step that waited too long for others.
CONTENTION = ("Busy", "TimedOut")


class DatabaseError(Exception):
    def __init__(self, reason: str, message: str, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.sqlstate = sqlstate

    @property
    def from_server(self) -> bool:
        """Whether the server saw the step itself, and rolled it back."""
        return isinstance(self, Refused) and self.sqlstate is not None

    @property
    def is_contention(self) -> bool:
        return self.reason in CONTENTION

    @property
    def is_site_fault(self) -> bool:
        """Whether the cause lies in the grants, the schema or the server, and not in one job."""
        return (self.sqlstate or "").startswith(_SITE_FAULTS)


class Unavailable(DatabaseError):
    """No answer came, so a step that was sent may or may not have committed."""


class Refused(DatabaseError):
    """The step did not happen."""
