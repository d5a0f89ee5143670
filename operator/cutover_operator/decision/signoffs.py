"""Which sign-offs count. Admission has already tied each to its signer and to an RBAC verb."""

from collections.abc import Sequence

from cutover_operator.decision.world import World
from cutover_operator.hosts import goes_by
from cutover_operator.resources.signoff import CutoverSignoff, SignoffSpec, SignoffType
from cutover_operator.resources.status import MAX_SIGNOFFS, Blocker, SignoffRecord, SignoffState

Records = list[SignoffRecord]

_SWITCHES = (SignoffType.PAUSE, SignoffType.RESUME)
_REQUESTS = (*_SWITCHES, SignoffType.ABORT)
# These only ever keep files, so a plan that has just changed must not void them.
_FOR_ANY_PLAN = (SignoffType.PAUSE, SignoffType.ABORT)


def reviewed(world: World, *, after_gate: bool, changes: Sequence[str] = ()) -> Records:
    """Each sign-off with its state. One that is ignored once is ignored for good.

    `changes` are those of the plan in this pass.
    """
    known = {record.uid: record for record in world.status.signoffs}
    # What has had an effect stays on record when its object is deleted. An approval is withdrawn.
    records = {
        uid: record
        for uid, record in known.items()
        if record.state != SignoffState.IGNORED and (after_gate or record.type in _REQUESTS)
    }
    words = (each for each in world.signoffs if each.spec.type != SignoffType.HOLD_DESK)
    for signoff in sorted(words, key=_age):
        uid = signoff.metadata.uid
        if record := known.get(uid):
            is_approval = record.state == SignoffState.COUNTED and record.type not in _REQUESTS
            is_open = is_approval and not after_gate
            records[uid] = _rejudged(world, signoff, record, changes) if is_open else record
        elif not _was_dropped(world, signoff) and (record := _judged(world, signoff, after_gate)):
            records[uid] = record
    order = {uid: index for index, uid in enumerate(known)}
    ordered = sorted(records.values(), key=lambda r: (r.signed_at, order.get(r.uid, len(order))))
    return _bounded(_with_requests_settled(world, ordered, after_gate))


def having(records: Records, state: SignoffState, *kinds: SignoffType) -> Records:
    return [record for record in records if record.state == state and record.type in kinds]


def marked(
    records: Records, chosen: Records, state: SignoffState, note: str | None = None
) -> Records:
    uids, change = {record.uid for record in chosen}, {"state": state, "note": note}
    return [each.model_copy(update=change) if each.uid in uids else each for each in records]


def pending_switch(records: Records) -> SignoffRecord | None:
    """The Pause or Resume that has yet to take effect."""
    return next(reversed(having(records, SignoffState.PENDING, *_SWITCHES)), None)


def open_aborts(records: Records) -> Records:
    """Those that have yet to end their attempt."""
    states = SignoffState.PENDING, SignoffState.COUNTED
    return [r for r in records if r.type == SignoffType.ABORT and r.state in states]


def missing(world: World) -> list[Blocker]:
    release = {record.signer for record, _ in _counted(world, SignoffType.RELEASE)}
    security = {record.signer for record, _ in _counted(world, SignoffType.SECURITY)}
    blockers = [
        world.say.signoff_missing(kind)
        for kind, signers in ((SignoffType.RELEASE, release), (SignoffType.SECURITY, security))
        if not signers
    ]
    if not blockers and world.two_people and len(release | security) < 2:
        blockers.append(world.say.second_approver_needed(*release))
    vouched, hosts = vouched_hosts(world), world.spec.old_workers.external_hosts
    return blockers + [world.say.host_signoff_missing(h) for h in hosts if h not in vouched]


def vouched_hosts(world: World) -> set[str]:
    signed = {(spec.host or "").lower() for _, spec in _counted(world, SignoffType.HOST_STOPPED)}
    return {host for host in world.spec.old_workers.external_hosts if host.lower() in signed}


def for_worker(world: World, worker_id: str, all_ids: Sequence[str]) -> Records:
    """Those that list it. One with no list at all counts if no other worker goes by its host."""

    def is_alone_on(host: str) -> bool:
        return [each for each in all_ids if goes_by(each, host)] == [worker_id]

    return [
        record
        for record, spec in _counted(world, SignoffType.HOST_STOPPED)
        if (is_alone_on(spec.host or "") if spec.workers is None else worker_id in spec.workers)
    ]


def by_pod_uid(world: World) -> dict[str | None, SignoffRecord]:
    """The newest PodStopped that counts, for each pod."""
    return {spec.pod_uid: record for record, spec in _counted(world, SignoffType.POD_STOPPED)}


def _counted(world: World, kind: SignoffType) -> list[tuple[SignoffRecord, SignoffSpec]]:
    specs = {signoff.metadata.uid: signoff.spec for signoff in world.signoffs}
    records = having(world.status.signoffs, SignoffState.COUNTED, kind)
    return [(record, specs[record.uid]) for record in records if record.uid in specs]


def _judged(world: World, signoff: CutoverSignoff, after_gate: bool) -> SignoffRecord | None:
    """A sign-off that is new to us. None while a dry run cannot tell whether it was checked."""
    spec, doubt = signoff.spec, world.guard_doubt
    note: str | None
    # No dry run speaks for the time before the operator first saw this cutover.
    if (doubt and doubt.admitted) or world.status.phase is None:
        note = "It was made while admission was not known to check signers."
    elif _is_for_a_watched_pod(world, spec):
        note = "It was made while the pod's kubelet could still report."
    elif doubt or not isinstance(spec.type, SignoffType):
        return None
    elif not (note := _mismatch(world, spec)) and after_gate and spec.type not in _REQUESTS:
        note = "It came after the gate."
    state = SignoffState.PENDING if spec.type in _REQUESTS else SignoffState.COUNTED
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
        state=SignoffState.IGNORED if note else state,
        note=note,
    )


def _rejudged(
    world: World, signoff: CutoverSignoff, record: SignoffRecord, changes: Sequence[str]
) -> SignoffRecord:
    """An approval that once counted is the evidence for what was done under it."""
    if _is_for_a_watched_pod(world, signoff.spec):
        until = "the pod's kubelet reported again"
    elif not _mismatch(world, signoff.spec):
        return record
    elif record.attempt != world.status.attempt:
        until = f"attempt {record.attempt} was aborted"
    else:
        until = f"the plan changed: {'; '.join(changes)}"
    voided = {"state": SignoffState.IGNORED, "note": f"It counted until {until}."}
    return SignoffRecord.model_validate(dict(record) | voided)


def _is_for_a_watched_pod(world: World, spec: SignoffSpec) -> bool:
    pods = (pod for pod in world.pods if pod.uid == spec.pod_uid)
    return any(not (pod.proof or pod.is_lost(world.now)) for pod in pods)


def _mismatch(world: World, spec: SignoffSpec) -> str | None:
    if spec.cutover_uid != world.cutover.metadata.uid:
        return "It is for an earlier cutover of this name."
    if spec.attempt != world.status.attempt:
        return "It is for another attempt."
    if spec.plan_digest != world.status.plan_digest and spec.type not in _FOR_ANY_PLAN:
        return "It is for another plan."
    return None


def _with_requests_settled(world: World, records: Records, after_gate: bool) -> Records:
    """Ends each request that needs no action."""
    switches = [r for r in records if r.type in _SWITCHES and r.state != SignoffState.IGNORED]
    overridden = having(switches[:-1], SignoffState.PENDING, *_SWITCHES)
    note = "A later Pause or Resume overrides it."
    records = marked(records, overridden, SignoffState.IGNORED, note)

    if after_gate or world.database_is_gated or world.lock_is_gated:
        note = "The gate has passed, so old workers cannot return. Pause deletion instead."
        records = marked(records, open_aborts(records), SignoffState.IGNORED, note)
    if after_gate:
        return records
    # Before the gate a Resume only cancels a Pause. It must not linger to lift a later one.
    resumes = having(records, SignoffState.PENDING, SignoffType.RESUME)
    if world.database and world.database.paused:
        note = "This cutover has yet to adopt the database."
        return marked(records, resumes, SignoffState.IGNORED, note)
    return marked(records, resumes, SignoffState.APPLIED)


def _age(signoff: CutoverSignoff) -> tuple[int, str]:
    """Timestamps have whole seconds, so this orders a Pause and a Resume made within one."""
    version = signoff.metadata.resource_version
    return len(version), version


def _bounded(records: Records) -> Records:
    """Drops the oldest records that no longer matter."""
    spare = [record.uid for record in records if record.state != SignoffState.COUNTED]
    dropped = set(spare[: max(0, len(records) - MAX_SIGNOFFS)])
    return [record for record in records if record.uid not in dropped][-MAX_SIGNOFFS:]


def _was_dropped(world: World, signoff: CutoverSignoff) -> bool:
    """It must not be taken for a new one."""
    records, made = world.status.signoffs, signoff.metadata.creation_timestamp
    spare = [record.signed_at for record in records if record.state != SignoffState.COUNTED]
    return len(records) == MAX_SIGNOFFS and bool(spare and made and made <= min(spare))
