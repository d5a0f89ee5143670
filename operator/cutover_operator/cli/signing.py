"""Creating a sign-off, and learning what the operator made of it."""

from collections.abc import Sequence

from cutover_operator.cli.session import Session
from cutover_operator.cli.views import plan as plan_view
from cutover_operator.cli.views import status as status_view
from cutover_operator.cli.views.output import confirmed, note, show
from cutover_operator.cluster import writes
from cutover_operator.errors import Failure
from cutover_operator.hosts import goes_by
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.plan import CheckState, Plan
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.signoff import SignoffSpec, SignoffType
from cutover_operator.resources.status import Blocker, CutoverStatus, SignoffState, TrackedPod

# Stopping must work when no plan can be made, and the operator reads no digest on a stop.
_NO_PLAN = f"sha256:{'0' * 64}"
_PLAN_WAIT_SECONDS = 30
_NO_WAIT = 1e-9
_APPROVALS = (SignoffType.RELEASE, SignoffType.SECURITY)
_NEEDS_A_PERSON = (Reason.NODE_LOST, Reason.POD_VANISHED)
_APPROVAL_MISSING = (Reason.SIGNOFF_MISSING, Reason.SECOND_APPROVER_NEEDED)
_SIGNABLE = (
    *_APPROVAL_MISSING, *_NEEDS_A_PERSON, Reason.UNDECLARED_WORKER, Reason.ACTIVE_AFTER_STOP
)  # fmt: skip


def current_plan(
    session: Session, name: str, patience: float = _PLAN_WAIT_SECONDS
) -> tuple[DeletionCutover, Plan]:
    """`plan` and `sign` often follow `kubectl apply`. So it waits for the operator, and for
    `patience` seconds for the checks.
    """
    polled = session.follow(name, _PLAN_WAIT_SECONDS)
    if not any(cutover.is_current for cutover in polled):
        raise Failure(f"the operator has not read {name}; does one watch {session.namespace}?")
    for cutover in session.follow(name, patience):
        if not any(each.reason == Reason.PREFLIGHT_RUNNING for each in cutover.status.blockers):
            break
        if _is_checked(cutover):
            break
    if not (plan := cutover.status.plan):
        _tell_of_blockers(cutover.status)
        raise Failure(f"{name} has no plan until these blockers are cleared")
    if plan.terms.digest() != cutover.status.plan_digest:
        raise Failure("the digest is not that of the plan shown; use the operator's version")
    return cutover, plan


def approve(
    session: Session,
    name: str,
    kind: SignoffType,
    *,
    host: str | None,
    workers: list[str] | None,
    pod_name: str | None,
    digest: str | None,
    reason: str | None,
    yes: bool,
    timeout: float,
) -> None:
    is_approval = kind in _APPROVALS
    cutover, plan = current_plan(session, name, timeout if is_approval else _NO_WAIT)
    if cutover.status.gated_at:
        raise Failure(f"nothing was signed: {name} has passed the gate, so it would not count")
    if is_approval:
        require_checked(cutover)
    if digest and digest.removeprefix("sha256:") != plan.terms.digest().removeprefix("sha256:"):
        raise Failure(f"the plan has changed: its digest is now {plan.terms.digest()}")
    pod = lost_pod(cutover.status, pod_name) if pod_name else None
    subject = {
        "host": host,
        "workers": host and (workers or sole_worker(plan, host)),
        "pod_name": pod_name,
        "pod_uid": pod.uid if pod else None,
    }
    spec = SignoffSpec.model_validate(dict(spec_for(session, cutover, kind, reason)) | subject)
    if host and not spec.workers and host.lower() not in map(str.lower, plan.terms.external_hosts):
        raise Failure(
            f"nothing was signed: {host} is neither in the plan nor in the queue, so it would not "
            f"count. The plan's hosts: {', '.join(plan.terms.external_hosts) or 'none'}"
        )
    show(plan_view.render(cutover, plan))
    if standing := beyond(cutover.status, _APPROVAL_MISSING if is_approval else _SIGNABLE):
        for blocker in standing:
            show(status_view.blocker(blocker))
        print("\nThis sign-off will not clear those. Mending one may change the plan, and void it.")
    print()
    note(f"{spec.signer} {_statement(spec, pod)}")
    if not (yes or confirmed("Sign?")):
        raise Failure("nothing was signed; without a terminal, pass --yes")
    _record(session, spec, timeout)


def command(
    session: Session, name: str, kind: SignoffType, reason: str, timeout: float, restored: bool
) -> None:
    """Pauses, resumes or aborts, and returns only once that is in effect."""
    cutover = session.cutover(name)
    gated = cutover.status.gated_at is not None
    if kind is SignoffType.ABORT and gated:
        raise Failure(f"0104 has committed, so old workers cannot return; pause {name} instead")
    spec = spec_for(session, cutover, kind, reason)
    _record(session, spec.model_copy(update={"restored": restored or None}), timeout)


def beyond(status: CutoverStatus, reasons: Sequence[Reason] = _SIGNABLE) -> list[Blocker]:
    """What keeps the gate shut whoever signs, and however long they wait."""
    others = (each for each in status.blockers if each.reason not in reasons)
    return [each for each in others if not (each.self_clearing or status.gated_at)]


def require_checked(cutover: DeletionCutover) -> None:
    """Nobody is asked to approve what is known to fail, or has not been tried."""
    if not _is_checked(cutover):
        _tell_of_blockers(cutover.status)
        raise Failure("nothing was signed, since the plan's checks have not passed")


def sole_worker(plan: Plan, host: str) -> list[str]:
    """`vm-1` and `vm-2` may be two hosts, or two processes on `vm`. Only the signer can tell."""
    ids = [worker.id for worker in plan.queue_workers if goes_by(worker.id, host)]
    if len(ids) > 1:
        raise Failure(f"{', '.join(ids)} all go by {host}; name each stopped one with --worker")
    return ids


def lost_pod(status: CutoverStatus, name: str) -> TrackedPod:
    """The oldest of that name, since a StatefulSet uses a name again."""
    lost = {each.object for each in status.blockers if each.reason in _NEEDS_A_PERSON}
    pods = [pod for pod in status.pods if pod.proof is None and f"Pod/{pod.name}" in lost]
    for pod in pods:
        if pod.name == name:
            return pod
    waiting = ", ".join(pod.name for pod in pods) or "none"
    raise Failure(f"no pod named {name} needs a sign-off; those that do: {waiting}")


def _is_checked(cutover: DeletionCutover) -> bool:
    status = cutover.status
    states = {check.state for check in status.plan.checks} if status.plan else set()
    # Once an attempt has begun, the preflight that follows preparing answers for a new plan.
    has_begun = status.database_identity is not None
    return states <= {CheckState.PASSED} and (has_begun or bool(states))


def spec_for(
    session: Session,
    cutover: DeletionCutover,
    kind: SignoffType,
    reason: str | None,
) -> SignoffSpec:
    return SignoffSpec(
        type=kind,
        cutover_name=cutover.metadata.name,
        cutover_uid=cutover.metadata.uid,
        attempt=cutover.status.attempt,
        plan_digest=cutover.status.plan_digest or _NO_PLAN,
        signer=session.username,
        reason=reason,
    )


def _statement(spec: SignoffSpec, pod: TrackedPod | None) -> str:
    if pod:
        where = f"Pod/{pod.name} (uid {pod.uid}, node {pod.node or 'unknown'})"
        return f"states that every process of {where} is stopped and cannot start again."
    if spec.host:
        ids = f" ({', '.join(spec.workers)})" if spec.workers else ""
        return f"states that the old worker on {spec.host}{ids} is stopped and cannot start again."
    return f"approves this plan for {spec.type}. Once the gate commits, old workers never return."


def _tell_of_blockers(status: CutoverStatus) -> None:
    for blocker in status_view.blockers(status):
        show(blocker, stderr=True)


def _record(session: Session, spec: SignoffSpec, timeout: float) -> None:
    created = writes.sign(session.api, spec)
    signoff = f"cutoversignoff/{created.name}"
    for cutover in session.follow(spec.cutover_name, timeout):
        if result := outcome(cutover.status, created.uid, signoff):
            print(f"{signoff} {result}")
            return
    _tell_of_blockers(cutover.status)
    raise Failure(f"timed out: {signoff} is recorded, but the operator has not yet acted on it")


def outcome(status: CutoverStatus, uid: str, signoff: str) -> str | None:
    """What to tell the signer, or None while there is more to wait for."""
    record = next((each for each in status.signoffs if each.uid == uid), None)
    if record is None:
        return None
    if record.state is SignoffState.IGNORED:
        raise Failure(f"{signoff} does not count: {record.note}")
    if record.state is SignoffState.APPLIED:
        return f"applied: the phase is {status.phase}"
    alone = (each for each in status.blockers if each.reason == Reason.SECOND_APPROVER_NEEDED)
    if record.type in _APPROVALS and (both := next(alone, None)):
        raise Failure(f"{signoff} is recorded, but is no second approval: {both.message}")
    if record.state is SignoffState.COUNTED:
        # An abort that counts is still restoring the old workers.
        return None if record.type is SignoffType.ABORT else "counted"
    if status.gated_at or record.type is SignoffType.ABORT:
        return None
    if record.type is SignoffType.RESUME:
        return "recorded: deletion will not be paused at the gate"
    raise Failure(
        f"{signoff} is recorded, and will pause deletion at the gate. "
        "Old workers do not obey it, so deletion is not paused now"
    )
