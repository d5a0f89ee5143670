"""Each guard, the edit that takes it out, and the test that must then fail."""

import re
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

from hack.cluster.shell import REPOSITORY

PACKAGES = ["sql/fence_db", "worker/unlink_worker"]
SUFFIXES = (".py", ".sql")


@dataclass(frozen=True)
class Mutant:
    """In `old`, a space matches any white space and `...` matches as little as it can."""

    guard: str
    test: str
    old: str
    new: str = ""

    def places(self):
        words = (re.split(r"\s+", part) for part in self.old.strip().split("..."))
        parts = (r"\s+".join(map(re.escape, part)) for part in words)
        pattern = re.compile(".*?".join(parts), re.DOTALL)
        return [(path, match) for path in sources() for match in pattern.finditer(path.read_text())]

    def build(self, folder):
        """Write the product without this guard, and return the PYTHONPATH that selects it."""
        ((path, match),) = self.places()
        for package in PACKAGES:
            copy = shutil.copytree(REPOSITORY / package, folder / Path(package).name)
            if path.is_relative_to(REPOSITORY / package):
                edited = match.string[: match.start()] + self.new + match.string[match.end() :]
                (copy / path.relative_to(REPOSITORY / package)).write_text(edited)
        return str(folder)


def sources():
    files = (path for package in PACKAGES for path in (REPOSITORY / package).rglob("*"))
    return sorted(path for path in files if path.suffix in SUFFIXES)


def _load():
    table = tomllib.loads(Path(__file__).with_name("guards.toml").read_text())
    triggers = [
        Mutant(
            f"trigger {name}", test, f"create or replace trigger a_deletion_cutover_{name} ...);"
        )
        for name, test in table.pop("triggers").items()
    ]
    return {m.guard: m for m in triggers + [Mutant(guard, **edit) for guard, edit in table.items()]}


MUTANTS = _load()
