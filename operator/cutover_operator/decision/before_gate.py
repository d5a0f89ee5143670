"""The stages from a new cutover to the gate, in the order of `stages.BEFORE_GATE`."""

from cutover_operator.cluster import kinds
from cutover_operator.decision import matching, planning, proofs, queue, signoffs
from cutover_operator.decision.actions import (
    Action,
    ApplyWorkers,
    DeletePod,
    Gate,
    Prepare,
    Scale,
    WriteLock,
)
from cutover_operator.decision.results import Acting, Done, Result, Waiting, unless
from cutover_operator.decision.world import World
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.status import Blocker, StoppedWorkload


def planned(world: World) -> Result:
    say, unread = world.say, {finding.object for finding in world.findings}
    blockers = [*world.findings, *database_obstacles(world)]
    missing = planning.missing_workloads(world)
    blockers += [say.workload_missing(ref) for ref in missing if ref not in unread]
    if doubt := world.guard_doubt:
        blockers.append(say.policy_not_enforced("guard", doubt.message, self_clearing=False))
    blockers += planning.conflicts_with_new_workers(world)
    return Done() if world.sees_its_database and not blockers else Waiting(blockers)


def database_obstacles(world: World) -> list[Blocker]:
    if not (database := world.database):
        return []
    if not world.sees_its_database:
        why = "names another database than this attempt began on. Point it back, or "
        why += "delete the cutover and create it again" if world.status.gate_sent else "abort"
        return [world.say.database_changed(world.secret, why)]
    blockers = []
    is_taken = not world.stored_ticket and database.stage != "aborted"
    if database.ticket and is_taken and not _may_take_over(world):
        blockers.append(
            world.say.database_owned(database.ticket.owner, was_ours=world.status.prepared)
        )
    if database.problems and not world.database_is_gated:
        why = " ".join(problem.message for problem in database.problems)
        blockers.append(world.say.database(Reason.DATABASE_REFUSED, world.secret, why))
    return blockers


def accounted(world: World) -> Result:
    return unless(unaccounted(world))


def unaccounted(world: World) -> list[Blocker]:
    if not world.status.plan:
        return []
    return [
        *planning.costly_to_stop(world),
        *planning.bystanders(world),
        *planning.undeclared_writers(world),
        *proofs.lost(world),
        *queue.strangers(world),
    ]


def signed(world: World) -> Result:
    if blockers := unsigned(world):
        return Waiting(blockers)
    return Done({"database_identity": world.plan.terms.database_identity})


def unsigned(world: World) -> list[Blocker]:
    return signoffs.missing(world) if world.status.plan else []


def prepared(world: World) -> Result:
    database = world.database
    assert database
    if database.ticket != world.ticket or not database.is_prepared:
        replacing = database.ticket.owner if database.ticket and _may_take_over(world) else None
        return Acting([Prepare(world.ticket, replacing)])
    if database.problems or database.outdated:
        return Acting([Prepare(world.ticket)], notes={"prepared": True})
    return Done({"prepared": True})


def locked(world: World) -> Result:
    lock = matching.lock_for(world, gated=False)
    if lock != world.lock:
        return Acting([WriteLock(lock)])
    if doubt := world.lock_doubt:
        # The API server's cache may need a moment to see a new lock.
        return Waiting(
            [world.say.policy_not_enforced("old-workers", doubt.message, self_clearing=True)]
        )
    return Done({"locked_at": world.status.locked_at or world.now})


def stopped(world: World) -> Result:
    """Scales down only while there are pods to stop: past that, the lock makes a fight needless."""
    saved = {str(workload): workload for workload in world.status.stopped_workloads}
    running = proofs.not_yet_deleted(world)
    uids = {pod.uid for pod in running}
    busy = {pod.workload for pod in world.status.pods if pod.uid in uids}
    actions: list[Action] = []
    left_to_controller = set()
    for ref in world.old_workloads:
        workload, kind = world.workloads.get(str(ref)), kinds.of(ref)
        if not workload or kind.stop is kinds.Stop.DELETE:
            continue
        scale, is_first = Scale(ref, 0, workload.version), str(ref) not in saved
        if workload.replicas and (is_first or str(ref) in busy) and scale not in world.done:
            actions.append(scale)
            # Its ReplicaSet has yet to hear of this, and would try to replace a deleted pod.
            if is_first and kind.is_indirect:
                left_to_controller.add(str(ref))
        if is_first:
            saved[str(ref)] = StoppedWorkload(
                kind=ref.kind,
                name=ref.name,
                api_version=ref.api_version,
                replicas=workload.replicas,
            )
    # Scaling is not enough: a relabelled pod has no controller, and a manager may scale back.
    actions += [
        DeletePod(p.name, p.uid) for p in running if left_to_controller.isdisjoint(p.owners)
    ]
    if actions or proofs.unproven(world):
        return Acting(actions, still_running(world), {"stopped_workloads": list(saved.values())})
    return Done({"stopped_workloads": list(saved.values())})


def still_running(world: World) -> list[Blocker]:
    return proofs.still_running(world) if world.status.locked_at else []


def verified(world: World) -> Result:
    return Done() if world.pods_are_fresh else Waiting([])


def gated(world: World) -> Result:
    """Never done: once the gate has committed, the next pass starts from `stages.AFTER_GATE`."""
    actions: list[Action] = [Gate(world.ticket, queue.covered_leases(world))]
    # The gate verifies the catalog before it commits, so the workers need not wait for a new pass.
    if not signoffs.pending_switch(world.status.signoffs):
        actions.append(ApplyWorkers(world.login))
    actions.append(WriteLock(matching.lock_for(world, gated=True)))
    return Acting(actions, notes={"gate_sent": True, "toolbox_image": world.plan.terms.new_image})


def _may_take_over(world: World) -> bool:
    """Only a cutover that has not prepared yet, so that one that lost the row cannot retake it."""
    ticket = world.database.ticket if world.database else None
    is_named = ticket is not None and ticket.owner == world.spec.database.take_over_from
    return (world.owner_is_gone or is_named) and not world.status.prepared
