"""Errors whose text is safe to show: no URL, password, tenant, path or server DETAIL."""


class DatabaseError(Exception):
    def __init__(self, reason: str, message: str, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.sqlstate = sqlstate

    @property
    def from_server(self) -> bool:
        """Whether the server saw the step itself, and rolled it back."""
        return isinstance(self, Refused) and self.sqlstate is not None


class Unavailable(DatabaseError):
    """No answer came, so a step that was sent may or may not have committed."""


class Refused(DatabaseError):
    """The step did not happen."""
