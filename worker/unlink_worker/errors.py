class WorkerError(Exception):
    """A stable reason, and a message that holds no path, tenant or credential."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
