"""The SQL that this release ships, and its checksums."""

import re
from functools import cache
from hashlib import sha256
from importlib import metadata
from importlib.resources import files

VERSION_0104 = "0104_durable_artifact_unlink_fences"
PARTS_OF_0104 = ("0104_table", "0104_functions", "0104_triggers")


def application(*names: str) -> str:
    return "\n".join(_folder("app")[name] for name in names)


def migrations() -> dict[str, str]:
    return _folder("migrations")


def routines() -> str:
    return "\n".join(_folder("routines").values())


def checksum(script: str) -> str:
    return sha256(script.encode()).hexdigest()


def checksums() -> dict[str, str]:
    """All the SQL that a cutover applies, for approvers to agree to."""
    applied = migrations() | {VERSION_0104: application(*PARTS_OF_0104), "routines": routines()}
    return {name: checksum(script) for name, script in applied.items()}


@cache
def release() -> list[int]:
    """Routines have no numbers of their own, so this says which of two sets is the later."""
    return [int(part) for part in re.findall(r"\d+", metadata.version("deletion-cutover"))[:3]]


@cache
def _folder(name: str) -> dict[str, str]:
    found = sorted((files("fence_db") / name).iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".sql"): file.read_text(encoding="utf-8")
        for file in found
        if file.name.endswith(".sql")
    }
