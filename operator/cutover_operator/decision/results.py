"""What a stage can answer. `notes` are stored in the status before any action runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cutover_operator.decision.actions import Action
from cutover_operator.resources.status import Blocker, Notes


@dataclass(frozen=True)
class Done:
    notes: Notes = field(default_factory=Notes)


@dataclass(frozen=True)
class Waiting:
    blockers: Sequence[Blocker]
    notes: Notes = field(default_factory=Notes)


@dataclass(frozen=True)
class Acting:
    actions: Sequence[Action]
    blockers: Sequence[Blocker] = ()
    notes: Notes = field(default_factory=Notes)


Result = Done | Waiting | Acting


def unless(blockers: Sequence[Blocker]) -> Result:
    return Waiting(blockers) if blockers else Done()
