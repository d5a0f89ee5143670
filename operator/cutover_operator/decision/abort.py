"""The stages that end an attempt before the gate, and put the old workers back."""

from cutover_operator.cluster import kinds
from cutover_operator.decision import before_gate, matching, signoffs
from cutover_operator.decision.actions import Abort, Action, DeleteLock, Nudge, Scale
from cutover_operator.decision.results import Acting, Done, Result, Waiting
from cutover_operator.decision.world import World
from cutover_operator.resources.signoff import SignoffType
from cutover_operator.resources.status import Proof, SignoffState, StoppedWorkload


def is_asked(world: World) -> bool:
    return bool(signoffs.open_aborts(world.status.signoffs))


def closed(world: World) -> Result:
    if _is_open(world):
        assert world.stored_ticket
        return Acting([Abort(world.stored_ticket)])
    records = world.status.signoffs
    asked = signoffs.having(records, SignoffState.PENDING, SignoffType.ABORT)
    if asked and _gate_is_in_doubt(world):
        return Waiting([*world.findings, *before_gate.database_obstacles(world)])
    # The status is stored first, by compare-and-swap, so no operator can send a gate now.
    return Done({"signoffs": signoffs.marked(records, asked, SignoffState.COUNTED)})


def restored(world: World) -> Result:
    status, actions = world.status, leftovers(world)
    refs = {str(saved) for saved in status.stopped_workloads}
    blockers = [finding for finding in world.findings if finding.object in refs]
    for saved in status.stopped_workloads:
        if not (saved.replicas and (workload := world.workloads.get(str(saved)))):
            continue
        if not workload.replicas:
            actions.append(Scale(saved, saved.replicas, workload.version))
        elif workload.wants_pods and _lacks_pods(world, saved):
            blockers.append(world.say.workload_not_restored(str(saved)))
            # After the lock's denials its controller may have backed off for many minutes.
            actions += [Nudge(saved)] if saved.kind in kinds.BUILT_IN else []
    if actions or blockers:
        return Acting(actions, blockers)

    asked = signoffs.open_aborts(status.signoffs)
    applied = signoffs.marked(status.signoffs, asked, SignoffState.APPLIED)
    ended = world.noting({"signoffs": applied, "attempt": status.attempt + 1})
    return Done(
        {
            "attempt": ended.status.attempt,
            "signoffs": signoffs.reviewed(ended, after_gate=False),
            # The next attempt goes on from these, less those whose sign-off ends with this one.
            "pods": [pod for pod in status.pods if pod.proof != Proof.SIGNED],
            "stopped_workloads": [],
            "database_identity": None,
            "prepared": False,
            "preflight_passed": None,
            "locked_at": None,
            "gate_sent": False,
            "toolbox_image": None,
        }
    )


def leftovers(world: World) -> list[Action]:
    """What an aborted attempt could not undo, or what a slow second operator did late."""
    actions: list[Action] = []
    if _is_open(world) and world.stored_ticket:
        actions.append(Abort(world.stored_ticket))
    # An inherited lock may guard a gate that only the database knows of.
    may_be_gated = world.lock_is_gated or world.database_is_gated
    if world.lock and (world.database or world.has_begun) and not may_be_gated:
        actions.append(DeleteLock(world.lock))
    return actions


def _gate_is_in_doubt(world: World) -> bool:
    """A gate was sent, and only the database that it was sent to knows how that ended."""
    return world.status.gate_sent and not world.sees_its_database


def _is_open(world: World) -> bool:
    stage = world.database and world.database.stage
    return world.stored_ticket is not None and stage in ("unprepared", "prepared")


def _lacks_pods(world: World, saved: StoppedWorkload) -> bool:
    planned = [each for each in world.old_workloads if str(each) == str(saved)]
    if kinds.of(saved).is_occasional or not planned:
        return False
    live = (pod for pod in world.pods if pod.is_staying)
    return not any(matching.old_workload_of(pod, planned, world.claim) for pod in live)
