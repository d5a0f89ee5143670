"""Runs the new workers, pauses and resumes deletion, and watches for drift and old workers."""

from cutover_operator import names, templates
from cutover_operator.decision import abort, matching, planning, preflight, proofs, signoffs
from cutover_operator.decision.actions import (
    ApplyWorkers,
    DeletePod,
    Pause,
    Prepare,
    ReleasePod,
    Resume,
    SetFinalizer,
    WriteLock,
)
from cutover_operator.decision.step import Step
from cutover_operator.models.plan import Terms
from cutover_operator.models.reasons import Reason
from cutover_operator.models.signoff import SignoffType
from cutover_operator.models.status import Phase, SignoffState, WorkersStatus
from fence_db.facts import DatabaseFacts, Ticket


def has_passed(step: Step) -> bool:
    """The status alone is never believed: the database or the lock must bear it out.

    Neither is enough alone, since a cutover that adopts a migrated database has its own old
    workers to stop first.
    """
    status = step.status
    sent = status.gated_at is not None or status.phase == Phase.MIGRATING
    committed = step.database_is_gated and step.held_ticket is not None
    remembered = step.lock_is_gated and status.gated_at is not None
    return status.plan is not None and ((sent and committed) or remembered)


def seal(step: Step) -> None:
    assert step.status.plan
    lock = matching.lock_for(step.name, step.status.plan.terms, step.world.lock, gated=True)
    if lock != step.world.lock:
        step.chores.append(WriteLock(lock))


def maintain(step: Step) -> None:
    assert step.status.plan
    terms, database, ticket = step.status.plan.terms, step.world.database, step.held_ticket
    signoffs.review(step, frozen=True)
    abort.refuse(step)
    planning.place_workers(step)
    step.blockers += step.world.findings
    if doubt := step.world.guard_doubt:
        step.warnings.append(
            step.say.policy_not_enforced("guard", doubt.message, self_clearing=False)
        )

    verified = False
    if database and ticket and step.database_is_gated:
        step.record(gated_at=step.status.gated_at or database.gated_at or step.world.now)
        verified = _steer_deletion(step, database, ticket)
    elif database and database.ticket and step.database_is_gated:
        step.blockers.append(step.say.database_owned(database.ticket.owner))
    elif database:
        why = (
            "names a database that this cutover has not migrated. Point it back. If this is a "
            "backup from before the gate, delete the cutover and create it again"
        )
        step.blockers.append(step.say.database_changed(step.spec.database.secret_key_ref.name, why))

    seal(step)
    held = proofs.held(step)
    step.chores += [ReleasePod(pod.name, pod.uid) for pod in held]
    if not held and names.CLEANUP_FINALIZER in step.world.cutover.metadata.finalizers:
        step.chores.append(SetFinalizer(False))
    _watch_old_workers(step, terms)
    ready = _run_workers(step, terms, may_change=verified and not step.world.findings)
    if ready:
        preflight.clean_up(step)
    was_active = any(entry.phase == Phase.ACTIVE for entry in step.status.timeline)
    running = Phase.ACTIVE if ready or was_active else Phase.STARTING
    step.record(phase=Phase.PAUSED if step.status.paused else running)


def _steer_deletion(step: Step, database: DatabaseFacts, ticket: Ticket) -> bool:
    """Returns whether the database is as new workers must find it."""
    if database.problems:
        why = " ".join(problem.message for problem in database.problems)
        secret = step.spec.database.secret_key_ref.name
        # Other problems, such as a schema newer than this operator, are not ours to repair.
        other = step.say.database(Reason.DATABASE_REFUSED, secret, why)
        step.blockers.append(step.say.schema_drift(why) if database.paused == "drift" else other)
    elif database.paused:
        step.blockers.append(step.say.deletion_paused(database.paused))
    is_news = database.paused != step.status.paused
    # The database stays stopped only while drift stands. The latch makes it wait for a person.
    latch = Pause(ticket, "the operator, on schema drift")
    if is_news and database.paused == "drift" and latch not in step.world.done:
        step.actions.append(latch)
        return False
    step.record(paused=database.paused)

    switch = signoffs.pending_switch(step)
    if not switch:
        if database.outdated and not database.problems:
            step.actions.append(Prepare(ticket))
    elif switch.type == SignoffType.PAUSE:
        pause = Pause(ticket, switch.signer)
        if database.paused != "requested" and pause not in step.world.done:
            step.actions.append(pause)
            return False
        signoffs.mark(step, [switch], SignoffState.APPLIED)
    elif is_news and database.paused in ("restored", "drift"):
        note = "It was signed before the present cause of the pause was known."
        signoffs.mark(step, [switch], SignoffState.IGNORED, note)
    elif database.paused:
        repair = [Prepare(ticket)] if database.paused == "drift" else []
        step.actions += [*repair, Resume(ticket, switch.signer)]
    else:
        signoffs.mark(step, [switch], SignoffState.APPLIED)
    return not (database.problems or database.outdated)


def _run_workers(step: Step, terms: Terms, may_change: bool) -> bool:
    workers = step.world.workers
    conflicts = planning.conflicts_with_new_workers(step, terms.old_workloads)
    step.blockers += conflicts
    revision = templates.workers_revision(step.cutover, step.world.endpoint)
    current = workers is not None and workers.revision == revision
    if may_change and not (current or conflicts):
        step.chores.append(ApplyWorkers(step.world.endpoint))
    step.record(
        workers=workers
        and WorkersStatus(desired=workers.desired, ready=workers.ready, updated=workers.updated)
    )
    if workers and current and workers.rolled_out:
        return True
    if not conflicts:
        labels = names.pod_labels(step.name, "worker").items()
        troubles = (
            f"Pod/{pod.name}: {pod.trouble}"
            for pod in step.world.pods
            if pod.trouble and not (pod.deadline or pod.proof) and labels <= pod.labels.items()
        )
        step.blockers.append(step.say.workers_not_ready(next(troubles, None)))
    return False


def _watch_old_workers(step: Step, terms: Terms) -> None:
    claim, proven = terms.claim_name, {pod.uid for pod in step.status.pods if pod.proof}
    for planned in terms.old_workloads:
        found = step.world.workloads.get(str(planned))
        wants_pods = found and found.replicas and planned.kind != "Pod"
        if found and wants_pods and not matching.is_allowed(planned, found.containers, claim):
            step.warnings.append(step.say.workload_returning(str(planned), found.scaled_by))
    for pod in step.world.pods:
        owner = matching.old_workload_of(pod, terms.old_workloads)
        if not owner or pod.proof or pod.uid in proven:
            continue
        if not matching.is_allowed(owner, pod.containers, claim):
            step.blockers.append(step.say.pod_returned(pod.name))
            step.chores += [] if pod.deadline else [DeletePod(pod.name, pod.uid)]
    step.warnings += planning.undeclared_writers(step, terms.old_workloads)
    wanted = {str(each): each.allow_with_env for each in step.spec.old_workers.workloads}
    approved = {str(each): each.allow_with_env for each in terms.old_workloads}
    if any(approved.get(ref) != env for ref, env in wanted.items()) or any(
        ref not in approved and ref in step.world.workloads for ref in wanted
    ):
        step.warnings.append(step.say.plan_frozen())
