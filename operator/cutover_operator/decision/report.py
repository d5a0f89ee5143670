"""Turns a step into the status that people and tools read: blockers, timeline and conditions."""

from datetime import datetime, timedelta

from cutover_operator.decision.step import Step
from cutover_operator.models.status import (
    MAX_BLOCKERS,
    MAX_TIMELINE,
    Blocker,
    Condition,
    CutoverStatus,
    Phase,
    Transition,
)

_PATIENCE = timedelta(seconds=60)
_PATH = list(Phase)[: list(Phase).index(Phase.ACTIVE) + 1]
_QUIESCED = (Phase.VERIFYING, Phase.MIGRATING, Phase.STARTING, Phase.ACTIVE, Phase.PAUSED)


def finish(step: Step) -> CutoverStatus:
    world, earlier = step.world, step.world.cutover.status
    failure = world.failure
    if failure and type(failure.action) in map(type, step.actions + step.chores):
        step.blockers.insert(0, failure.blocker)
    step.record(
        observed_generation=world.cutover.metadata.generation,
        blockers=_dated(step.blockers, earlier.blockers, world.now),
        warnings=_dated(step.warnings, earlier.warnings, world.now),
        timeline=_timeline(step),
    )
    step.record(conditions=_conditions(step))
    return step.status


def _dated(blockers: list[Blocker], earlier: list[Blocker], now: datetime) -> list[Blocker]:
    """One for each reason and object, those that need a person first."""
    since = {(blocker.reason, blocker.object): blocker.since for blocker in earlier}
    unique = {(blocker.reason, blocker.object): blocker for blocker in blockers}
    dated = [b.model_copy(update={"since": since.get(key) or now}) for key, b in unique.items()]
    return sorted(dated, key=lambda blocker: blocker.self_clearing)[:MAX_BLOCKERS]


def _timeline(step: Step) -> list[Transition]:
    """A phase with nothing to wait for passes within one step, and is recorded all the same."""
    status, timeline = step.status, step.status.timeline
    last = timeline[-1].phase if timeline else None
    attempt = step.world.cutover.status.attempt
    if not status.phase or (status.phase == last and attempt == status.attempt):
        return timeline
    entered = [status.phase]
    if status.phase in _PATH and last != Phase.PAUSED:
        start = _PATH.index(last) + 1 if last in _PATH else int(last == Phase.ABORTED)
        entered = _PATH[start : _PATH.index(status.phase) + 1] or entered
    timeline = timeline + [Transition(phase=p, at=step.world.now, attempt=attempt) for p in entered]
    # The way to the gate is evidence, so years of pauses must not push it out.
    half = MAX_TIMELINE // 2
    return timeline if len(timeline) <= MAX_TIMELINE else timeline[:half] + timeline[-half:]


def _conditions(step: Step) -> list[Condition]:
    status, now = step.status, step.world.now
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
