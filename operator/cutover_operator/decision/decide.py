"""From what was observed to what happens next."""

from dataclasses import dataclass

from cutover_operator import names
from cutover_operator.decision import after_gate, before_gate, proofs, report
from cutover_operator.decision.actions import Action, Release, ReleasePod, SetFinalizer
from cutover_operator.decision.step import Step
from cutover_operator.decision.world import World
from cutover_operator.models.status import CutoverStatus


@dataclass(frozen=True)
class Decision:
    """The status must be stored, by compare-and-swap, before any of the actions runs.

    So a proof is kept before its finalizer goes, a replica count before its workload is scaled,
    and the intent to gate before the gate. An unchanged status is stored too: that shows that the
    other facts were read under this version of the cutover, and not under a later attempt.
    """

    status: CutoverStatus
    actions: list[Action]
    """In order. The first failure stops the rest."""
    chores: list[Action]
    """These depend on nothing, so they run afterwards whatever has failed."""


def decide(world: World) -> Decision:
    step = Step(world)
    if world.cutover.metadata.deletion_timestamp:
        _let_go(step)
        return Decision(step.status, step.actions, step.chores)
    if after_gate.has_passed(step):
        after_gate.maintain(step)
    else:
        before_gate.advance(step)
    return Decision(report.finish(step), step.actions, step.chores)


def _let_go(step: Step) -> None:
    """The lock stays and nothing is scaled up: deleting a cutover never starts an old worker."""
    step.actions += [ReleasePod(pod.name, pod.uid) for pod in proofs.held(step)]
    # Both are worth one try. Neither may hold up the deletion of a namespace.
    if after_gate.has_passed(step):
        after_gate.seal(step)
    elif ticket := step.held_ticket:
        step.chores.append(Release(ticket))
    if names.CLEANUP_FINALIZER in step.world.cutover.metadata.finalizers:
        step.actions.append(SetFinalizer(False))
