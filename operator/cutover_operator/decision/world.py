"""Everything that `decide` may know, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from cutover_operator import names
from cutover_operator.cluster.lock import Lock
from cutover_operator.cluster.views import Budget, Doubt, Pod, Preflight, Workers, Workload
from cutover_operator.decision.actions import Action
from cutover_operator.decision.blockers import Blockers
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.plan import Plan, PlannedWorkload
from cutover_operator.resources.signoff import CutoverSignoff
from cutover_operator.resources.spec import CutoverSpec
from cutover_operator.resources.status import Blocker, CutoverStatus, Notes
from fence_db.facts import DatabaseFacts, Rehearsal, Ticket

_UNPROBED = Doubt("it has yet to be probed", admitted=False)


@dataclass(frozen=True)
class Failure:
    action: Action
    blocker: Blocker


@dataclass(frozen=True)
class World:
    now: datetime
    cutover: DeletionCutover
    migrations: Mapping[str, str]
    two_people: bool = True
    own_image: str | None = None
    """The operator's."""
    signoffs: Sequence[CutoverSignoff] = ()
    workloads: Mapping[str, Workload] = field(default_factory=dict)
    """Those that the cutover names, by Kind/name."""
    neighbours: Sequence[Workload] = ()
    """Every workload of the namespace that no other controls."""
    pods: Sequence[Pod] = ()
    pods_are_fresh: bool = False
    """They were listed in this pass, after the lock's dry run."""
    departed: Sequence[Pod] = ()
    """Pods as the watch last saw them, when they were removed."""
    single_node_claim: bool = False
    lock: Lock | None = None
    lock_doubt: Doubt | None = _UNPROBED
    guard_doubt: Doubt | None = None
    database: DatabaseFacts | None = None
    rehearsal: Rehearsal | None = None
    login: str = ""
    """Changes with the workers' URL or CA."""
    owner_is_gone: bool = False
    """The cutover that the database's state row names no longer exists."""
    preflight: Preflight | None = None
    workers: Workers | None = None
    budgets: Sequence[Budget] | None = None
    cautions: Sequence[Blocker] = ()
    """Findings that keep nothing from working now."""
    worker_fault: str | None = None
    """Why a worker says that it is not ready."""
    findings: Sequence[Blocker] = ()
    """What could not be read. Whatever is absent above for a bad reason has one."""
    done: Sequence[Action] = ()
    """What succeeded in the pass before, if this process ran it."""
    failure: Failure | None = None

    def noting(self, notes: Notes) -> Self:
        """The same world, once its status has these changes."""
        if not notes:
            return self
        status = self.status.model_copy(update=notes)
        return replace(self, cutover=self.cutover.model_copy(update={"status": status}))

    @property
    def name(self) -> str:
        return self.cutover.metadata.name

    @property
    def spec(self) -> CutoverSpec:
        return self.cutover.spec

    @property
    def status(self) -> CutoverStatus:
        return self.cutover.status

    @property
    def say(self) -> Blockers:
        return Blockers(self.cutover.metadata.namespace, self.name)

    @property
    def claim(self) -> str:
        return self.spec.storage.claim_name

    @property
    def secret(self) -> str:
        return self.spec.database.secret_key_ref.name

    @property
    def finalizer(self) -> str:
        return names.proof_finalizer(self.cutover.metadata.uid)

    @property
    def plan(self) -> Plan:
        """Only once the first stage is done."""
        assert self.status.plan
        return self.status.plan

    @property
    def old_workloads(self) -> Sequence[PlannedWorkload]:
        return self.status.plan.terms.old_workloads if self.status.plan else ()

    @property
    def has_begun(self) -> bool:
        """This attempt was approved once."""
        return self.status.database_identity is not None

    @property
    def sees_its_database(self) -> bool:
        """The one that this attempt began on, if it has begun."""
        database = self.database
        return database is not None and self.status.database_identity in (None, database.identity)

    @property
    def needs_rehearsal(self) -> bool:
        """Until the attempt has begun, and again if a new release brings SQL that has not run."""
        return not (self.has_begun and self.database and self.database.is_up_to_date)

    @property
    def ticket(self) -> Ticket:
        """What this attempt of this plan shows the database."""
        assert self.status.plan_digest
        return Ticket(self.cutover.owner_id, self.status.attempt, self.status.plan_digest)

    @property
    def stored_ticket(self) -> Ticket | None:
        """The ticket in the database's state row, if it is this cutover's."""
        ticket = self.database and self.database.ticket
        return ticket if ticket and ticket.owner == self.cutover.owner_id else None

    @property
    def database_is_gated(self) -> bool:
        return self.database is not None and self.database.stage == "gated"

    @property
    def lock_is_gated(self) -> bool:
        return self.lock is not None and self.lock.is_gated
