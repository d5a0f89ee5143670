"""From what was observed to what happens next."""

from collections.abc import Sequence
from dataclasses import dataclass

from cutover_operator.decision import abort, after_gate, chores, desks, record, report, stages
from cutover_operator.decision.actions import Action, Extra
from cutover_operator.decision.results import Acting, Done
from cutover_operator.decision.stages import Stage
from cutover_operator.decision.world import World
from cutover_operator.resources.status import Blocker, CutoverStatus, Phase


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


@dataclass(frozen=True)
class _Progress:
    world: World
    phase: Phase
    blockers: Sequence[Blocker] = ()
    actions: Sequence[Action] = ()


def decide(seen: World) -> Decision:
    if seen.cutover.metadata.deletion_timestamp:
        return Decision(seen.status, chores.let_go(seen), chores.last_wishes(seen))

    if after_gate.has_passed(seen):
        progress = _advance(record.after_gate(seen), stages.AFTER_GATE)
        world = progress.world
        phase = report.phase_after_gate(world, progress.phase)
        first, last = [], chores.after_gate(world)
        warnings = report.warnings_after_gate(world)
    else:
        world = record.before_gate(seen)
        is_aborting = abort.is_asked(world)
        progress = _advance(world, stages.ABORT if is_aborting else stages.BEFORE_GATE)
        world = progress.world
        phase = report.phase_before_gate(world, progress.phase)
        first, last = chores.first(world), chores.before_gate(world)
        warnings = report.warnings_before_gate(world)

    last += desks.chores(world)
    actions = [*first, *progress.actions]
    needed = [each for each in (*actions, *last) if not isinstance(each, Extra)]
    blockers = [*report.standing_failure(world, needed), *progress.blockers]
    warnings += report.standing_failure(world, [each for each in last if isinstance(each, Extra)])
    status = report.finish(seen.status, world.noting({"phase": phase}), blockers, warnings)
    return Decision(status, actions, last)


def _advance(world: World, table: Sequence[Stage]) -> _Progress:
    for index, stage in enumerate(table):
        result = stage.run(world)
        world = world.noting(result.notes)
        if not isinstance(result, Done):
            foreseen = [blocker for later in table[index + 1 :] for blocker in later.foresee(world)]
            actions = result.actions if isinstance(result, Acting) else ()
            return _Progress(world, stage.phase, [*result.blockers, *foreseen], actions)
    return _Progress(world, table[-1].phase)
