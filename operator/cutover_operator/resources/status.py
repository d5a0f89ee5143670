"""What the operator reports, and the little that it must remember."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, TypedDict

from pydantic import Field

from cutover_operator.resources.base import Digest, Image, Model, OrText, Text, Uid, Word
from cutover_operator.resources.plan import Plan
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.signoff import SignoffType
from cutover_operator.resources.spec import Strings, WorkloadRef

MAX_PODS = 1000
MAX_SIGNOFFS = 512
MAX_BLOCKERS = 64
MAX_TIMELINE = 128


class Phase(StrEnum):
    AWAITING_APPROVAL = "AwaitingApproval"
    PREPARING = "Preparing"
    QUIESCING = "Quiescing"
    VERIFYING = "Verifying"
    MIGRATING = "Migrating"
    STARTING = "Starting"
    ACTIVE = "Active"
    PAUSED = "Paused"
    ABORTED = "Aborted"


class Proof(StrEnum):
    TERMINATED = "ContainersTerminated"
    NEVER_SCHEDULED = "NeverScheduled"
    SIGNED = "SignedOff"


class SignoffState(StrEnum):
    COUNTED = "Counted"
    PENDING = "Pending"
    APPLIED = "Applied"
    IGNORED = "Ignored"


class Blocker(Model):
    reason: OrText[Reason]
    object: Word = Field(description="Kind/name of what is in the way.")
    message: Text
    command: Text = Field(description="What to run to clear it, or to see why it stands.")
    role: Word | None = Field(None, description="Who may run that command.")
    self_clearing: bool = Field(False, description="Waiting is normally enough.")
    since: datetime | None = None


class Condition(Model):
    type: Word
    status: Literal["True", "False", "Unknown"]
    reason: Word
    message: Text
    last_transition_time: datetime
    observed_generation: int


class SignoffRecord(Model):
    name: Word
    uid: Uid
    type: OrText[SignoffType]
    signer: Word
    signed_at: datetime
    attempt: int
    plan_digest: Digest
    subject: Word | None = Field(None, description="The host, or the pod's name.")
    reason: Word | None = None
    state: OrText[SignoffState]
    note: Word | None = Field(None, description="Why it is ignored.")


class TrackedPod(Model):
    name: Word
    uid: Uid
    workload: Word
    node: Word | None = None
    worker_names: list[Word] = Field(
        default_factory=list, max_length=8, description="Its names in the queue, if not its own."
    )
    proof: OrText[Proof] | None = None
    stopped_at: datetime | None = None
    signed_by: Word | None = None


class StoppedWorkload(WorkloadRef):
    replicas: int = Field(description="What an abort restores. For a CronJob, 0 is suspended.")
    handed_back_at: datetime | None = Field(None, description="When it was started with its env.")
    ready_at: datetime | None = Field(None, description="When it was then seen to run again.")


class Transition(Model):
    phase: OrText[Phase]
    at: datetime
    attempt: int


class WorkersStatus(Model):
    desired: int
    ready: int
    updated: int
    replicas: int | None = Field(None, description="For the scale subresource.")
    selector: Word | None = Field(None, description="For the scale subresource.")


class DeletionStatus(Model):
    """Counts from the database. Absent while they cannot be read."""

    observed_at: datetime
    due_jobs: int
    waiting_jobs: int = Field(description="Jobs that are not due yet, such as a held tenant's.")
    dead_letters: int
    estimated: bool = Field(description="A count of jobs is from a sample.")
    files_per_second: float | None = Field(None, description="Since the observation before.")
    fences_begun: int = Field(description="A counter of the server's, from which the rate comes.")
    unresolved_fences: int
    paused_tenants: int


class CutoverStatus(Model):
    # kstatus reads an object with no status as current.
    observed_generation: int = Field(-1, description="The generation that this describes.")
    phase: OrText[Phase] | None = Field(None, description="How far the cutover has come.")
    attempt: int = Field(1, description="Sign-offs must name it. Each abort adds one.")
    plan_digest: Digest | None = Field(
        None, description="The hash of plan.terms. Sign-offs must name it."
    )
    plan: Plan | None = Field(None, description="What approvers are shown. They sign its terms.")
    blockers: list[Blocker] = Field(
        default_factory=list,
        max_length=MAX_BLOCKERS,
        description="What is in the way, each with the command to run.",
    )
    warnings: list[Blocker] = Field(
        default_factory=list, max_length=MAX_BLOCKERS, description="Problems that block nothing."
    )
    conditions: list[Condition] = Field(
        default_factory=list,
        max_length=8,
        description="Ready, Reconciling, Stalled, Quiesced and Migrated.",
    )
    signoffs: list[SignoffRecord] = Field(
        default_factory=list,
        max_length=MAX_SIGNOFFS,
        description="Each sign-off, as Counted, Pending, Applied, or Ignored with a note.",
    )
    pods: list[TrackedPod] = Field(
        default_factory=list,
        max_length=MAX_PODS,
        description="Each pod that may be an old worker, and its proof of stop.",
    )
    stopped_workloads: list[StoppedWorkload] = Field(
        default_factory=list,
        max_length=256,
        description="The replica counts that an abort or a hand-back restores.",
    )
    database_identity: Word | None = Field(None, description="The database this attempt began on.")
    prepared: bool = Field(False, description="This attempt has prepared the database.")
    preflight_passed: Word | None = Field(
        None, description="The revision of the workers' pod that passed the second preflight."
    )
    locked_at: datetime | None = Field(None, description="When old pods were first seen denied.")
    gate_sent: bool = Field(False, description="This attempt may have committed 0104.")
    gated_at: datetime | None = Field(None, description="When 0104 committed.")
    paused: OrText[Literal["requested", "restored", "drift"]] | None = Field(
        None, description="Why all deletion is paused."
    )
    colocate_with: Strings | None = Field(
        None,
        max_length=128,
        description="With a ReadWriteOnce claim: labels of the pods whose node the workers join.",
    )
    workers: WorkersStatus | None = Field(None, description="Counts of the new workers.")
    toolbox_image: Image | None = Field(
        None, description="The last image known to suit the database, for toolbox pods."
    )
    deletion: DeletionStatus | None = None
    timeline: list[Transition] = Field(
        default_factory=list, max_length=MAX_TIMELINE, description="When each phase began."
    )


class Notes(TypedDict, total=False):
    """A change to the status, which a type checker can follow."""

    observed_generation: int
    phase: Phase | str | None
    attempt: int
    plan_digest: str
    plan: Plan
    blockers: list[Blocker]
    warnings: list[Blocker]
    conditions: list[Condition]
    signoffs: list[SignoffRecord]
    pods: list[TrackedPod]
    stopped_workloads: list[StoppedWorkload]
    database_identity: str | None
    prepared: bool
    preflight_passed: str | None
    locked_at: datetime | None
    gate_sent: bool
    gated_at: datetime | None
    paused: str | None
    colocate_with: dict[str, str] | None
    workers: WorkersStatus | None
    toolbox_image: str | None
    deletion: DeletionStatus | None
    timeline: list[Transition]
