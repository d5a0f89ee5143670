"""From approval to the gate. Each pass earns its phase again from the facts."""

from cutover_operator import names
from cutover_operator.decision import (
    abort,
    matching,
    planning,
    preflight,
    proofs,
    queue,
    signoffs,
)
from cutover_operator.decision.actions import (
    ApplyWorkers,
    Gate,
    Prepare,
    Scale,
    SetFinalizer,
    WriteLock,
)
from cutover_operator.decision.step import Step, owner_of
from cutover_operator.models.plan import PlannedWorkload, Terms
from cutover_operator.models.reasons import Reason
from cutover_operator.models.status import Blocker, Phase, StoppedWorkload
from fence_db.facts import Ticket


def advance(step: Step) -> None:
    workloads, missing = planning.old_workloads(step)
    obstacles = [*step.world.findings, *_database_obstacles(step)]
    known = {finding.object for finding in obstacles}
    obstacles += [step.say.workload_missing(ref) for ref in missing if ref not in known]
    if _is_same_database(step) and not missing:
        planning.draft(step, workloads)
        step.record(gated_at=None)
    signoffs.review(step)
    signoffs.settle_early_resume(step)
    planning.place_workers(step)
    if not step.begun:
        step.record(locked_at=None)

    obstacles += proofs.track(step, workloads if step.begun else [])
    if abort.is_under_way(step):
        if not _is_same_database(step) and not step.actions and step.begun:
            step.blockers += _database_obstacles(step)
        _keep_finalizers(step, holding=False)
        return

    if step.world.database and (count := step.world.database.unmatched_holds):
        step.warnings.append(step.say.unmatched_holds(count))
    if doubt := step.world.guard_doubt:
        obstacles.append(step.say.policy_not_enforced("guard", doubt.message, self_clearing=False))
    obstacles += planning.conflicts_with_new_workers(step, workloads)
    obstacles += planning.costly_to_stop(step, workloads)
    obstacles += planning.bystanders(step, workloads)
    obstacles += planning.undeclared_writers(step, workloads)
    strangers, stopped = queue.audit(step, workloads)
    unsigned = signoffs.missing(step) if step.status.plan_digest else []
    step.blockers += [*obstacles, *strangers, *unsigned]

    if not step.blockers and not step.begun:
        assert step.world.database
        step.record(database_identity=step.world.database.identity)
        step.blockers += proofs.track(step, workloads)
    if not step.begun and step.status.attempt > 1:
        abort.sweep(step)
    step.record(phase=_phase(step, approved=not unsigned))
    if step.blockers:
        step.blockers += proofs.waiting_for(step, running_too=step.status.locked_at is not None)
    else:
        _proceed(step, workloads, stopped)
    # Preparing may build indexes for hours, and nothing could release a pod meanwhile.
    _keep_finalizers(step, holding=step.status.prepared)


def _proceed(step: Step, workloads: list[PlannedWorkload], stopped: tuple[str, ...]) -> None:
    """The plan is approved as it stands now, and nothing is in its way."""
    assert step.status.plan
    assert step.status.plan_digest
    terms = step.status.plan.terms
    ticket = Ticket(owner_of(step.world.cutover), step.status.attempt, step.status.plan_digest)
    if not (_is_prepared(step, ticket) and preflight.has_passed(step)):
        step.blockers += proofs.waiting_for(step, running_too=False)
        return
    if not _is_locked(step, terms):
        step.record(phase=Phase.QUIESCING)
        return
    _stop(step, workloads)
    step.blockers += proofs.waiting_for(step, running_too=True)
    step.record(phase=_phase(step, approved=True))
    if step.blockers or not step.world.pods_are_fresh:
        return
    step.record(phase=Phase.MIGRATING)
    step.actions.append(Gate(ticket, stopped))
    # The gate verifies the catalog before it commits, so the workers need not wait for a new pass.
    if not signoffs.pending_switch(step):
        step.actions.append(ApplyWorkers(step.world.endpoint))
    step.actions.append(WriteLock(matching.lock_for(step.name, terms, step.world.lock, gated=True)))


def _phase(step: Step, approved: bool) -> Phase:
    if step.status.locked_at:
        # Only the database can tell whether a gate that was sent has committed.
        if step.status.phase == Phase.MIGRATING and not _is_same_database(step):
            return Phase.MIGRATING
        return Phase.QUIESCING if proofs.unproven(step) else Phase.VERIFYING
    if step.begun:
        return Phase.PREPARING if approved else Phase.AWAITING_APPROVAL
    return Phase.ABORTED if step.status.attempt > 1 else Phase.AWAITING_APPROVAL


def _is_same_database(step: Step) -> bool:
    database = step.world.database
    return database is not None and step.status.database_identity in (None, database.identity)


def _database_obstacles(step: Step) -> list[Blocker]:
    database, secret = step.world.database, step.spec.database.secret_key_ref.name
    if not database:
        return []
    if not _is_same_database(step):
        why = "names another database than this attempt began on. Point it back, or abort"
        return [step.say.database_changed(secret, why)]
    blockers = []
    # Taking over is for a successor. One that has lost the row must not snatch it back.
    may_take_over = step.world.owner_is_gone and not step.status.prepared
    taken = database.ticket and not step.held_ticket and database.stage != "aborted"
    if database.ticket and taken and not may_take_over:
        blockers.append(step.say.database_owned(database.ticket.owner))
    if database.problems and not step.database_is_gated:
        why = " ".join(problem.message for problem in database.problems)
        blockers.append(step.say.database(Reason.DATABASE_REFUSED, secret, why))
    return blockers


def _is_prepared(step: Step, ticket: Ticket) -> bool:
    database = step.world.database
    assert database
    if database.ticket == ticket and database.stage in ("prepared", "gated"):
        step.record(prepared=True)
        if not (database.problems or database.outdated):
            return True
    gone = database.ticket.owner if database.ticket and step.world.owner_is_gone else None
    step.actions.append(Prepare(ticket, replacing=gone))
    return False


def _is_locked(step: Step, terms: Terms) -> bool:
    lock = matching.lock_for(step.name, terms, step.world.lock, gated=False)
    if lock != step.world.lock:
        step.actions.append(WriteLock(lock))
        return False
    if doubt := step.world.lock_doubt:
        # The API server's cache may need a moment to see a new lock.
        step.blockers.append(
            step.say.policy_not_enforced("old-workers", doubt.message, self_clearing=True)
        )
        return False
    step.record(locked_at=step.status.locked_at or step.world.now)
    return True


def _stop(step: Step, workloads: list[PlannedWorkload]) -> None:
    """Scales down only while there are pods to stop: past that, the lock makes a fight needless."""
    saved = {str(workload): workload for workload in step.status.stopped_workloads}
    running = {pod.uid for pod in proofs.not_yet_deleted(step)}
    busy = {pod.workload for pod in step.status.pods if pod.uid in running}
    left_to_controller = set()
    for ref in workloads:
        workload = step.world.workloads.get(str(ref))
        if not workload or ref.kind == "Pod":
            continue
        scale, is_first = Scale(ref, 0, workload.version), str(ref) not in saved
        if workload.replicas and (is_first or str(ref) in busy) and scale not in step.world.done:
            step.actions.append(scale)
            # Its ReplicaSet has yet to hear of this, and would try to replace a deleted pod.
            if is_first and ref.kind == "Deployment":
                left_to_controller.add(str(ref))
        saved.setdefault(
            str(ref),
            StoppedWorkload(
                kind=ref.kind,
                name=ref.name,
                api_version=ref.api_version,
                replicas=workload.replicas,
            ),
        )
    step.record(stopped_workloads=list(saved.values()))
    step.actions += proofs.deletions(step, left_to_controller)


def _keep_finalizers(step: Step, holding: bool) -> None:
    """Pods are held before anything can delete them, and released once their proof is stored."""
    has_finalizer = names.CLEANUP_FINALIZER in step.world.cutover.metadata.finalizers
    needs_finalizer = step.begun or bool(proofs.held(step))
    first = [SetFinalizer(needs_finalizer)] if needs_finalizer != has_finalizer else []
    step.actions = [*first, *(proofs.holds(step) if holding else ()), *step.actions]
    step.chores += proofs.releases(step)
