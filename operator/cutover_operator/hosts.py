"""Telling from an old worker's id where it runs."""


def host_of(worker_id: str) -> str:
    """An old worker's id is hostname-pid, unless it was given one."""
    host, _, pid = worker_id.rpartition("-")
    return host if host and pid.isdecimal() else worker_id


def goes_by(worker_id: str, *host_names: str) -> bool:
    """People and `hostname` disagree on case, and on whether a name has its domain."""
    own = worker_id.lower(), host_of(worker_id).lower()
    return any(
        mine == name or mine.partition(".")[0] == name or name.partition(".")[0] == mine
        for name in map(str.lower, host_names)
        for mine in own
    )
