"""Each file that the database names, against what is at its path."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, get_args

from fence_db.connection import Database
from fence_db.observe import files
from fence_db.observe.files import File, Role, Standing
from fence_db.observe.holdings import Holdings
from unlink_worker.relay import spawn
from unlink_worker.verify.sights import Looker, Sight

Kind = Literal[
    "held_but_absent", "erased_but_present", "symlink", "wrong_digest", "unreadable",
    "erased_under_hold", "maybe_erased_under_hold",
]  # fmt: skip
# `replaced`: a later upload has its path. `changed`: a worker or the application was just at it.
State = Literal["present", "absent", "replaced", "changed", "different"]

STATES: tuple[State, ...] = get_args(State)
MOST_LISTED = 1000


@dataclass(frozen=True)
class Difference:
    kind: Kind
    record: Literal["artifact", "job", "hold"]
    id: str | None
    path: str | None = None


class Comparison:
    def __init__(self, db: Database, looker: Looker, holdings: Holdings | None) -> None:
        """With `holdings`, only that tenant's files are compared, and their paths are named."""
        self._db, self._looker, self._holdings = db, looker, holdings
        self._rows = self._rows_read = 0
        self.files = {role: dict.fromkeys(STATES, 0) for role in get_args(Role)}
        self.differences: Counter[Kind] = Counter()
        self.listed: list[Difference] = []

    def run(self) -> None:
        self._rows = files.count_rows(self._db)
        pages = files.pages(self._db, self._holdings)
        coming = spawn(lambda: next(pages, None))
        while page := coming.result():
            coming = spawn(lambda: next(pages, None))
            # The volume and the database are never seen at one moment. So a difference must show
            # twice, each time with the database asked after the volume.
            suspects = [file for file, _ in self._sift(page.files)]
            for file, kind in self._sift(suspects):
                self.files[file.role]["different"] += 1
                record: Literal["artifact", "job"] = (
                    "artifact" if file.role == "artifact" else "job"
                )
                self.add(Difference(kind, record, file.id, file.path if self._holdings else None))
            self._rows_read += page.rows_read

    def add(self, difference: Difference) -> None:
        self.differences[difference.kind] += 1
        if len(self.listed) < MOST_LISTED:
            self.listed.append(difference)

    def progress(self) -> str:
        rows = f"{self._rows_read:,} of {max(self._rows, self._rows_read):,} rows"
        return f"{rows} compared; differences: {self.differences.total():,}"

    def _sift(self, some: list[File]) -> list[tuple[File, Kind]]:
        """Counts those that are in order, and returns the others."""
        odd: list[tuple[File, Sight]] = []
        for file, sight in self._looker.look_at(some):
            expected: State = "absent" if file.role == "erased" else "present"
            if sight == expected:
                self.files[file.role][expected] += 1
            else:
                odd.append((file, sight))
        standings = files.standings(self._db, [file for file, _ in odd]) if odd else []
        different: list[tuple[File, Kind]] = []
        for (file, sight), standing in zip(odd, standings, strict=True):
            if state := _excuse(file, sight, standing):
                self.files[file.role][state] += 1
            else:
                different.append((file, _KINDS[sight]))
        return different


_KINDS: dict[Sight, Kind] = {
    "absent": "held_but_absent",
    "present": "erased_but_present",
    "symlink": "symlink",
    "wrong_digest": "wrong_digest",
    "unreadable": "unreadable",
}


def _excuse(file: File, sight: Sight, standing: Standing) -> State | None:
    """Why a sight that its row did not lead us to expect is no difference."""
    if not standing.is_current:
        return "changed"
    if standing.is_held:
        return None
    if sight == "absent":
        return "changed" if standing.is_fenced else "absent"
    if sight == "present" and (standing.has_artifact or standing.has_job):
        return "replaced"
    if sight == "wrong_digest" and file.role == "queued" and standing.has_artifact:
        return "replaced"
    return None
