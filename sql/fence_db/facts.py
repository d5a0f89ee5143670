"""What the database tells a cutover. Plain data, so that pure code can import it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Stage = Literal["unprepared", "prepared", "aborted", "gated"]
PauseReason = Literal["requested", "restored", "drift"]
# In characters, for any record.
LONGEST_REASON = 4000


@dataclass(frozen=True)
class Ticket:
    """Who may move the state row: one attempt of one cutover, for one approved plan."""

    owner: str
    attempt: int
    digest: str


@dataclass(frozen=True)
class Problem:
    """A stable reason, and a message that is safe to show and says what to do."""

    reason: str
    message: str


@dataclass(frozen=True)
class Rehearsal:
    """What would fail, and what could not be tried."""

    failures: list[Problem] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def __add__(self, other: "Rehearsal") -> "Rehearsal":
        return Rehearsal(self.failures + other.failures, self.skipped + other.skipped)


@dataclass(frozen=True)
class WorkerTrace:
    """A worker id found in the queue: its leases, and when it last ended a job."""

    worker_id: str
    leases: int = 0
    lease_expires_at: datetime | None = None
    last_ended_at: datetime | None = None


@dataclass(frozen=True)
class StoppedWorker:
    """A worker id that a proof of stop covers, with its leases that end by that time."""

    worker_id: str
    leases_end: datetime
    # No other process can have had this id, so its fences need no further proof.
    is_certain: bool = True


@dataclass(frozen=True)
class Report:
    """A cutover's evidence, to be stored as it is. `facts` is JSON."""

    markdown: str
    facts: str
    image: str


@dataclass(frozen=True)
class PauseNote:
    by: str
    reason: str | None


@dataclass(frozen=True)
class Activity:
    """How deletion goes, in counts that name no tenant."""

    due_jobs: int = 0
    waiting_jobs: int = 0
    dead_letters: int = 0
    is_estimated: bool = False
    paused_tenants: int = 0
    # Those among them that no person paused.
    refused_tenants: int = 0
    unresolved_fences: int = 0
    oldest_fence_at: datetime | None = None
    # From the server's statistics, which a crash or a failover sets back.
    fences_begun: int = 0


@dataclass(frozen=True)
class DatabaseFacts:
    identity: str
    now: datetime
    stage: Stage = "unprepared"
    ticket: Ticket | None = None
    has_0104: bool = False
    gated_at: datetime | None = None
    paused: PauseReason | None = None
    outdated: bool = False
    problems: tuple[Problem, ...] = ()
    workers: tuple[WorkerTrace, ...] = ()
    lapsed_attempts: int = 0
    # Active holds that name no account, perhaps after a rename. They protect nothing.
    unmatched_holds: int = 0
    # These are read only after the gate, and are None where they could not be.
    last_pause: PauseNote | None = None
    activity: Activity | None = None
    recorded_image: str | None = None

    @property
    def is_prepared(self) -> bool:
        """By this release or an earlier one. A gated database is too."""
        return self.stage in ("prepared", "gated")

    @property
    def is_up_to_date(self) -> bool:
        return self.is_prepared and not self.outdated
