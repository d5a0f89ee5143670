"""The worker's environment variables, which are the old worker's too."""

import os
import re
import socket
from dataclasses import dataclass
from typing import Self

from unlink_worker.errors import WorkerError


@dataclass(frozen=True)
class Settings:
    host: str
    lanes: int
    # On a volume that makes calls wait, two lanes leave the processor idle.
    lanes_if_slow: int
    poll_seconds: float
    health_port: int

    @classmethod
    def from_environment(cls) -> Self:
        host = _text("BOARDREADYOPS_WORKER_ID") or socket.gethostname()
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:-]*", host):
            raise WorkerError(
                "BadSetting", "BOARDREADYOPS_WORKER_ID takes a letter or digit, then also . _ : -"
            )
        # One more connection serves the metrics and the witness.
        most_lanes = max(_number("DATABASE_POOL_MAX", 18, 1, 100) - 1, 1)
        lanes, lanes_if_slow = (
            min(_number("BOARDREADYOPS_ARTIFACT_DELETION_CONCURRENCY", default, 1, 16), most_lanes)
            for default in (2, 3)
        )
        return cls(
            host=host[:200],
            lanes=lanes,
            lanes_if_slow=lanes_if_slow,
            poll_seconds=_number("BOARDREADYOPS_ARTIFACT_DELETION_POLL_MS", 1000, 100, 60000) / 1e3,
            health_port=_number("BOARDREADYOPS_WORKER_HEALTH_PORT", 3001, 0, 65535),
        )


def storage_root() -> str:
    if _text("ARTIFACT_STORAGE_DRIVER").lower() not in ("", "local"):
        raise WorkerError("BadSetting", "ARTIFACT_STORAGE_DRIVER must be local, or unset")
    if not (root := _text("ARTIFACT_STORAGE_ROOT")):
        raise WorkerError("BadSetting", "set ARTIFACT_STORAGE_ROOT to the artifacts' directory")
    return root


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()


def _number(name: str, default: int, least: int, most: int) -> int:
    text = _text(name) or str(default)
    if not (text.isdecimal() and least <= int(text) <= most):
        raise WorkerError("BadSetting", f"{name} must be a whole number from {least} to {most}")
    return int(text)
