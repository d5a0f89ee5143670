"""Which sign-offs count. Admission has already tied each to its signer and to an RBAC verb."""

from cutover_operator.decision.step import Step
from cutover_operator.models.signoff import CutoverSignoff, SignoffType
from cutover_operator.models.status import (
    MAX_SIGNOFFS,
    Blocker,
    SignoffRecord,
    SignoffState,
)

_SWITCHES = (SignoffType.PAUSE, SignoffType.RESUME)
_REQUESTS = (*_SWITCHES, SignoffType.ABORT)
# These only ever hold deletion back, so a plan that has just changed must not void them.
_FOR_ANY_PLAN = (SignoffType.PAUSE, SignoffType.ABORT)
_UNGUARDED = "It was made while admission was not known to check signers."
_PREMATURE = "It was made while the pod's kubelet could still report."
# These describe the moment of signing, so nothing that happens later redeems them.
_VOID = (_UNGUARDED, _PREMATURE)


def review(step: Step, *, frozen: bool = False) -> None:
    """Updates status.signoffs. After the gate, `frozen` keeps the approvals as they were."""
    known = {record.uid: record for record in step.status.signoffs}
    doubt = step.world.guard_doubt
    # No dry run speaks for the time before the operator first saw this cutover.
    unguarded = (doubt and doubt.admitted) or step.world.cutover.status.phase is None
    # What has had an effect stays on record when its object is deleted. An approval is withdrawn.
    records = {
        uid: record
        for uid, record in known.items()
        if record.state != SignoffState.IGNORED and (frozen or record.type in _REQUESTS)
    }
    for signoff in sorted(step.world.signoffs, key=_age):
        uid = signoff.metadata.uid
        record = known.get(uid)
        if record and (frozen or record.type in _REQUESTS or record.note in _VOID):
            records[uid] = record
        elif record:
            records[uid] = _judge_again(step, signoff, record)
        elif unguarded:
            records[uid] = _record(signoff, SignoffState.IGNORED, _UNGUARDED)
        elif _is_for_a_watched_pod(step, signoff):
            records[uid] = _record(signoff, SignoffState.IGNORED, _PREMATURE)
        elif not doubt:
            records[uid] = _judge(step, signoff, frozen)
    order = {uid: index for index, uid in enumerate(known)}
    ordered = sorted(records.values(), key=lambda r: (r.signed_at, order.get(r.uid, len(order))))
    step.record(signoffs=_bounded(ordered))


def counted(step: Step, kind: SignoffType) -> list[SignoffRecord]:
    return _having(step, SignoffState.COUNTED, kind)


def pending(step: Step, *kinds: SignoffType) -> list[SignoffRecord]:
    return _having(step, SignoffState.PENDING, *kinds)


def mark(
    step: Step, records: list[SignoffRecord], state: SignoffState, note: str | None = None
) -> None:
    if uids := {record.uid for record in records}:
        change = {"state": state, "note": note}
        step.record(
            signoffs=[
                record.model_copy(update=change) if record.uid in uids else record
                for record in step.status.signoffs
            ]
        )


def pending_switch(step: Step) -> SignoffRecord | None:
    """The newest Pause or Resume, if it has yet to take effect. It overrides all earlier ones."""
    switches = [
        record
        for record in step.status.signoffs
        if record.type in _SWITCHES and record.state != SignoffState.IGNORED
    ]
    overridden = [record for record in switches[:-1] if record.state == SignoffState.PENDING]
    mark(step, overridden, SignoffState.IGNORED, "A later Pause or Resume overrides it.")
    return switches[-1] if switches and switches[-1].state == SignoffState.PENDING else None


def settle_early_resume(step: Step) -> None:
    """Before the gate a Resume cancels a waiting Pause. It must not linger to lift a later one."""
    switch = pending_switch(step)
    if switch and switch.type == SignoffType.RESUME:
        if step.world.database and step.world.database.paused:
            mark(
                step, [switch], SignoffState.IGNORED, "This cutover has yet to adopt the database."
            )
        else:
            mark(step, [switch], SignoffState.APPLIED)


def missing(step: Step) -> list[Blocker]:
    release = {record.signer for record in counted(step, SignoffType.RELEASE)}
    security = {record.signer for record in counted(step, SignoffType.SECURITY)}
    hosts = {(record.subject or "").lower() for record in counted(step, SignoffType.HOST_STOPPED)}
    blockers = [
        step.say.signoff_missing(kind)
        for kind, signers in ((SignoffType.RELEASE, release), (SignoffType.SECURITY, security))
        if not signers
    ]
    if not blockers and step.world.two_people and len(release | security) < 2:
        blockers.append(step.say.second_approver_needed(*release))
    return blockers + [
        step.say.host_signoff_missing(host)
        for host in step.spec.old_workers.external_hosts
        if host.lower() not in hosts
    ]


def by_pod_uid(step: Step) -> dict[str | None, SignoffRecord]:
    """The newest PodStopped that counts, for each pod."""
    pods = {signoff.metadata.uid: signoff.spec.pod_uid for signoff in step.world.signoffs}
    return {pods.get(record.uid): record for record in counted(step, SignoffType.POD_STOPPED)}


def _having(step: Step, state: SignoffState, *kinds: SignoffType) -> list[SignoffRecord]:
    return [r for r in step.status.signoffs if r.state == state and r.type in kinds]


def _is_for_a_watched_pod(step: Step, signoff: CutoverSignoff) -> bool:
    world = step.world
    return any(p.uid == signoff.spec.pod_uid and not p.is_lost(world.now) for p in world.pods)


def _judge(step: Step, signoff: CutoverSignoff, frozen: bool) -> SignoffRecord:
    spec = signoff.spec
    note = None
    if spec.cutover_uid != step.world.cutover.metadata.uid:
        note = "It is for an earlier cutover of this name."
    elif spec.attempt != step.status.attempt:
        note = "It is for another attempt."
    elif spec.plan_digest != step.status.plan_digest and spec.type not in _FOR_ANY_PLAN:
        note = "It is for another plan."
    elif spec.type in _REQUESTS:
        return _record(signoff, SignoffState.PENDING)
    elif frozen:
        note = "It came after the gate."
    return _record(signoff, SignoffState.IGNORED if note else SignoffState.COUNTED, note)


def _judge_again(step: Step, signoff: CutoverSignoff, earlier: SignoffRecord) -> SignoffRecord:
    """An approval that once counted is the evidence for what was done under it."""
    record = _judge(step, signoff, frozen=False)
    if record.state == earlier.state:
        return earlier
    if record.state == SignoffState.COUNTED:
        return record
    aborted = record.attempt != step.status.attempt
    until = f"attempt {record.attempt} was aborted" if aborted else "the plan changed"
    return record.model_copy(update={"note": f"It counted until {until}."})


def _record(signoff: CutoverSignoff, state: SignoffState, note: str | None = None) -> SignoffRecord:
    spec = signoff.spec
    assert signoff.metadata.creation_timestamp
    return SignoffRecord(
        name=signoff.metadata.name,
        uid=signoff.metadata.uid,
        type=spec.type,
        signer=spec.signer,
        signed_at=signoff.metadata.creation_timestamp,
        attempt=spec.attempt,
        plan_digest=spec.plan_digest,
        subject=spec.host or spec.pod_name,
        reason=spec.reason,
        state=state,
        note=note,
    )


def _age(signoff: CutoverSignoff) -> tuple[int, str]:
    """Timestamps have whole seconds, so this orders a Pause and a Resume made within one."""
    version = signoff.metadata.resource_version
    return len(version), version


def _bounded(records: list[SignoffRecord]) -> list[SignoffRecord]:
    """Drops the oldest records that no longer matter."""
    spare = [r.uid for r in records if r.state != SignoffState.COUNTED and r.note not in _VOID]
    dropped = set(spare[: max(0, len(records) - MAX_SIGNOFFS)])
    return [record for record in records if record.uid not in dropped][-MAX_SIGNOFFS:]
