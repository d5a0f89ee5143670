"""The decision under construction, and the questions that every part of it asks."""

from typing import Any

from cutover_operator import admission, names
from cutover_operator.decision.actions import Action
from cutover_operator.decision.blockers import Blockers
from cutover_operator.decision.world import World
from cutover_operator.models.cutover import DeletionCutover
from cutover_operator.models.status import Blocker
from fence_db.facts import Ticket


def owner_of(cutover: DeletionCutover) -> str:
    """Its name in the database's state row."""
    return f"{cutover.metadata.namespace}/{cutover.metadata.name}/{cutover.metadata.uid}"


class Step:
    def __init__(self, world: World) -> None:
        self.world = world
        self.name = world.cutover.metadata.name
        self.spec = world.cutover.spec
        self.status = world.cutover.status
        self.finalizer = names.proof_finalizer(world.cutover.metadata.uid)
        self.say = Blockers(world.cutover.metadata.namespace, self.name)
        self.blockers: list[Blocker] = []
        self.warnings: list[Blocker] = []
        self.actions: list[Action] = []
        self.chores: list[Action] = []

    def record(self, **fields: Any) -> None:
        self.status = self.status.model_copy(update=fields)

    @property
    def cutover(self) -> DeletionCutover:
        return self.world.cutover.model_copy(update={"status": self.status})

    @property
    def begun(self) -> bool:
        """This attempt was approved once, so old pods are being followed."""
        return self.status.database_identity is not None

    @property
    def held_ticket(self) -> Ticket | None:
        """The ticket in the database's state row, if it is this cutover's."""
        ticket = self.world.database and self.world.database.ticket
        return ticket if ticket and ticket.owner == owner_of(self.world.cutover) else None

    @property
    def database_is_gated(self) -> bool:
        return self.world.database is not None and self.world.database.stage == "gated"

    @property
    def lock_is_gated(self) -> bool:
        return admission.is_gated(self.world.lock)
