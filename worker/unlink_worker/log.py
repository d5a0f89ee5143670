"""JSON lines. Callers pass ids, counts and our own messages: never a path or a tenant."""

import json
import sys
from datetime import UTC, datetime


def log(event: str, level: str = "info", /, **fields: object) -> None:
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = {"timestamp": timestamp, "level": level, "component": "unlink-worker", "event": event}
    sys.stdout.write(json.dumps(line | fields) + "\n")
    sys.stdout.flush()
