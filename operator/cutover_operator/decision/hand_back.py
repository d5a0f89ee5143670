"""Starting an old workload again after the gate, for its other work and with deletion idle.

It is done once. From then on the workload is its owners' again, and only the lock has a say.
"""

from collections.abc import Iterator

from cutover_operator.cluster import kinds
from cutover_operator.cluster.views import Workload
from cutover_operator.decision import matching
from cutover_operator.decision.actions import Action, HandBack
from cutover_operator.decision.world import World
from cutover_operator.resources.plan import PlannedWorkload
from cutover_operator.resources.status import Blocker, StoppedWorkload


def followed(world: World) -> list[StoppedWorkload]:
    records = {str(each): each for each in world.status.stopped_workloads}
    for planned, record, found in _awaited(world):
        is_started = found.replicas and matching.is_allowed(planned, found.containers, world.claim)
        if record.handed_back_at or is_started or HandBack(planned, record.replicas) in world.done:
            ready_at = world.now if _serves(world, planned) else None
            times = {"handed_back_at": record.handed_back_at or world.now, "ready_at": ready_at}
            records[str(record)] = record.model_copy(update=times)
    return list(records.values())


def actions(world: World) -> list[Action]:
    """Only a gated lock makes the exception for their pods."""
    return [
        HandBack(planned, record.replicas)
        for planned, record, _ in _awaited(world)
        if world.lock_is_gated and not record.handed_back_at
    ]


def blockers(world: World) -> list[Blocker]:
    """One that its owners have scaled down again is not waited for."""
    return [
        world.say.not_handed_back(planned)
        for planned, record, found in _awaited(world)
        if found.replicas or not record.handed_back_at
    ]


def left_to_people(world: World) -> list[Blocker]:
    """Those whose variables the operator cannot set, while they stay down."""
    return [
        world.say.hand_back_yourself(planned, record.replicas)
        for planned, record, found in _stopped(world)
        if planned.allow_with_env and not (planned.hand_back or found.replicas)
        if kinds.of(planned).stop is kinds.Stop.SCALE
    ]


def _awaited(world: World) -> list[tuple[PlannedWorkload, StoppedWorkload, Workload]]:
    return [each for each in _stopped(world) if each[0].hand_back and not each[1].ready_at]


def _stopped(world: World) -> Iterator[tuple[PlannedWorkload, StoppedWorkload, Workload]]:
    """Those that ran before the cutover, and still exist."""
    records = {str(each): each for each in world.status.stopped_workloads if each.replicas}
    for planned in world.old_workloads:
        if (record := records.get(str(planned))) and (found := world.workloads.get(str(planned))):
            yield planned, record, found


def _serves(world: World, planned: PlannedWorkload) -> bool:
    ready = (pod for pod in world.pods if pod.is_ready and pod.is_staying)
    return kinds.of(planned).is_occasional or any(
        matching.is_handed_back(pod, [planned], world.claim) for pod in ready
    )
