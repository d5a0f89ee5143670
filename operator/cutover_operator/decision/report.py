"""The status that people and tools read: phase, blockers, warnings, timeline and conditions."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from cutover_operator.cluster import kinds
from cutover_operator.cluster.views import Workload
from cutover_operator.decision import abort, hand_back, matching, planning, proofs
from cutover_operator.decision.actions import Action
from cutover_operator.decision.world import World
from cutover_operator.resources.plan import PlannedWorkload
from cutover_operator.resources.status import (
    MAX_BLOCKERS,
    MAX_TIMELINE,
    Blocker,
    Condition,
    CutoverStatus,
    Phase,
    Transition,
)

_PATIENCE = timedelta(seconds=60)
_LONGEST_BATCH = timedelta(seconds=20)
_PATH: Sequence[Phase | str] = list(Phase)[: list(Phase).index(Phase.ACTIVE) + 1]
_QUIESCED = (Phase.VERIFYING, Phase.MIGRATING, Phase.STARTING, Phase.ACTIVE, Phase.PAUSED)


def phase_before_gate(world: World, of_stage: Phase) -> Phase:
    """That of the stage, unless an earlier pass has done what belongs to a later one."""
    status = world.status
    if not world.has_begun:
        is_over = status.attempt > 1 and not abort.is_asked(world)
        return Phase.ABORTED if is_over else Phase.AWAITING_APPROVAL
    # Only the database can tell whether a gate that was sent has committed.
    if of_stage == Phase.MIGRATING or (status.gate_sent and not world.sees_its_database):
        return Phase.MIGRATING
    if status.locked_at:
        return Phase.QUIESCING if proofs.unproven(world) else Phase.VERIFYING
    return Phase.QUIESCING if of_stage == Phase.QUIESCING else Phase.PREPARING


def phase_after_gate(world: World, of_stage: Phase) -> Phase:
    if world.status.paused:
        return Phase.PAUSED
    return Phase.ACTIVE if world.status.phase in (Phase.ACTIVE, Phase.PAUSED) else of_stage


def warnings_before_gate(world: World) -> list[Blocker]:
    count = world.database.unmatched_holds if world.database else 0
    return [world.say.unmatched_holds(count)] if count else []


def warnings_after_gate(world: World) -> list[Blocker]:
    say, claim, warnings = world.say, world.plan.terms.claim_name, []
    if doubt := world.guard_doubt:
        warnings.append(say.policy_not_enforced("guard", doubt.message, self_clearing=False))
    others = [each for each in world.neighbours if each.ref not in world.workloads]
    warnings += [
        say.workload_returning(found.ref, found.scaled_by, planned.allow_with_env)
        for planned in world.old_workloads
        for found in [*world.workloads.values(), *others]
        if matching.reaches(planned, found, claim) or _is_denied_by_name(planned, found)
        if found.wants_pods and not matching.is_allowed(planned, found.containers, claim)
    ]
    warnings += planning.undeclared_writers(world)
    warnings += world.cautions
    warnings += [*hand_back.left_to_people(world), *_stopped_deletion(world)]
    return [*warnings, say.plan_frozen()] if planning.differs_from_spec(world) else warnings


def standing_failure(world: World, actions: Sequence[Action]) -> list[Blocker]:
    """The last pass's failure, for as long as that action is tried again."""
    failure = world.failure
    return [failure.blocker] if failure and type(failure.action) in map(type, actions) else []


def finish(
    earlier: CutoverStatus, world: World, blockers: list[Blocker], warnings: list[Blocker]
) -> CutoverStatus:
    world = world.noting(
        {
            "observed_generation": world.cutover.metadata.generation,
            "blockers": _dated(blockers, earlier.blockers, world.now),
            "warnings": _dated(warnings, earlier.warnings, world.now),
            "timeline": _timeline(world, earlier.attempt),
        }
    )
    return world.noting({"conditions": _conditions(world)}).status


def _stopped_deletion(world: World) -> Iterator[Blocker]:
    """What a crash or a failure has stopped, while the workers go on with the rest."""
    database = world.database
    if not (database and world.stored_ticket and (seen := database.activity)):
        return
    if seen.oldest_fence_at and database.now - seen.oldest_fence_at > _LONGEST_BATCH:
        yield world.say.fence_unresolved(seen.oldest_fence_at)
    if seen.refused_tenants:
        yield world.say.tenants_paused(seen.refused_tenants)
    if seen.dead_letters:
        yield world.say.dead_letters(seen.dead_letters)


def _is_denied_by_name(planned: PlannedWorkload, found: Workload) -> bool:
    """A custom kind may show no pod template to judge by, so its name stands in there too."""
    return found.ref == str(planned) and bool(kinds.of(planned).named_by or not found.labels)


def _dated(blockers: list[Blocker], earlier: list[Blocker], now: datetime) -> list[Blocker]:
    """One for each reason and object, those that need a person first."""
    since = {(blocker.reason, blocker.object): blocker.since for blocker in earlier}
    unique: dict[tuple[str, str], Blocker] = {}
    for blocker in blockers:
        unique.setdefault((blocker.reason, blocker.object), blocker)
    dated = [b.model_copy(update={"since": since.get(key) or now}) for key, b in unique.items()]
    return sorted(dated, key=lambda blocker: blocker.self_clearing)[:MAX_BLOCKERS]


def _timeline(world: World, attempt: int) -> list[Transition]:
    """A phase with nothing to wait for passes within one pass, and is recorded all the same."""
    status, timeline = world.status, world.status.timeline
    last = timeline[-1].phase if timeline else None
    if not status.phase or (status.phase == last and attempt == status.attempt):
        return timeline
    entered: Sequence[Phase | str] = [status.phase]
    if status.phase in _PATH and last != Phase.PAUSED:
        start = _PATH.index(last) + 1 if last in _PATH else int(last == Phase.ABORTED)
        entered = _PATH[start : _PATH.index(status.phase) + 1] or entered
    timeline = timeline + [Transition(phase=p, at=world.now, attempt=attempt) for p in entered]
    # The way to the gate is evidence, so years of pauses must not push it out.
    half = MAX_TIMELINE // 2
    return timeline if len(timeline) <= MAX_TIMELINE else timeline[:half] + timeline[-half:]


def _conditions(world: World) -> list[Condition]:
    status, now = world.status, world.now
    stuck = [
        blocker
        for blocker in status.blockers
        if not blocker.self_clearing or now - (blocker.since or now) > _PATIENCE
    ]
    ready = status.phase == Phase.ACTIVE and not status.blockers
    phase = str(status.phase or Phase.AWAITING_APPROVAL)
    first = next(iter(stuck or status.blockers), None)
    reason, message = (str(first.reason), first.message) if first else (phase, "")
    earlier = {condition.type: condition for condition in status.conditions}

    def condition(kind: str, holds: bool, reason: str = phase, message: str = "") -> Condition:
        before = earlier.get(kind)
        unchanged = before and (before.status == "True") == holds
        return Condition(
            type=kind,
            status="True" if holds else "False",
            reason=reason,
            message=message,
            last_transition_time=before.last_transition_time if before and unchanged else now,
            observed_generation=status.observed_generation,
        )

    return [
        condition("Ready", ready, reason, message),
        condition("Reconciling", not (ready or stuck)),
        condition("Stalled", True, reason, message) if stuck else condition("Stalled", False),
        condition("Quiesced", status.phase in _QUIESCED),
        condition("Migrated", status.gated_at is not None),
    ]
