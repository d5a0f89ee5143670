"""Ends an attempt before the gate, and puts the old workers back."""

from cutover_operator.decision import preflight, proofs, signoffs
from cutover_operator.decision.actions import Abort, DeleteLock, Scale
from cutover_operator.decision.step import Step
from cutover_operator.models.signoff import SignoffType
from cutover_operator.models.status import Phase, SignoffState

_OPEN = ("unprepared", "prepared")


def refuse(step: Step) -> None:
    note = "The gate has passed, so old workers cannot return. Pause deletion instead."
    asked = signoffs.pending(step, SignoffType.ABORT) + signoffs.counted(step, SignoffType.ABORT)
    signoffs.mark(step, asked, SignoffState.IGNORED, note)


def is_under_way(step: Step) -> bool:
    """If so, takes its next step."""
    if step.database_is_gated or step.lock_is_gated:
        refuse(step)
        return False
    asked = signoffs.pending(step, SignoffType.ABORT)
    if not (asked or signoffs.counted(step, SignoffType.ABORT)):
        return False
    database, ticket = step.world.database, step.held_ticket
    if database and ticket and database.stage in _OPEN:
        step.actions.append(Abort(ticket))
    elif asked and _gate_is_in_doubt(step):
        step.blockers += step.world.findings
    else:
        # The status is stored first, by compare-and-swap, so no operator can send a gate now.
        signoffs.mark(step, asked, SignoffState.COUNTED)
        _restore(step)
    return True


def sweep(step: Step) -> None:
    """Undoes what an aborted attempt could not, or what a slow second operator did late."""
    database, ticket, lock = step.world.database, step.held_ticket, step.world.lock
    if database and ticket and database.stage in _OPEN:
        step.actions.append(Abort(ticket))
    # An inherited lock may guard a gate that only the database knows of.
    if lock and (database or step.begun) and not (step.lock_is_gated or step.database_is_gated):
        step.actions.append(DeleteLock(lock))
    preflight.clean_up(step)


def _gate_is_in_doubt(step: Step) -> bool:
    """A gate was sent, and only the database that it was sent to knows how that ended."""
    status, database = step.status, step.world.database
    sent = any(t.phase == Phase.MIGRATING and t.attempt == status.attempt for t in status.timeline)
    return sent and not (database and database.identity == status.database_identity)


def _restore(step: Step) -> None:
    sweep(step)
    for saved in step.status.stopped_workloads:
        workload = step.world.workloads.get(str(saved))
        if workload and workload.replicas == 0 and saved.replicas > 0:
            step.actions.append(Scale(saved, saved.replicas, workload.version))
    refs = {str(saved) for saved in step.status.stopped_workloads}
    step.blockers += [finding for finding in step.world.findings if finding.object in refs]
    if step.actions or step.blockers:
        return
    signoffs.mark(step, signoffs.counted(step, SignoffType.ABORT), SignoffState.APPLIED)
    running = {pod.uid for pod in proofs.not_yet_deleted(step)}
    step.record(
        phase=Phase.ABORTED,
        attempt=step.status.attempt + 1,
        # A deleted pod that may still run is as much a danger to the next attempt.
        pods=[pod for pod in proofs.unproven(step) if pod.uid not in running],
        stopped_workloads=[],
        database_identity=None,
        prepared=False,
        preflight_passed=None,
        locked_at=None,
    )
    signoffs.review(step)
