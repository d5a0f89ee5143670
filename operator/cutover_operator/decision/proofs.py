"""Follows each old pod by UID until it is proven stopped."""

from cutover_operator.decision import matching, signoffs
from cutover_operator.decision.actions import DeletePod, HoldPod, ReleasePod
from cutover_operator.decision.step import Step
from cutover_operator.decision.world import Pod
from cutover_operator.models.plan import PlannedWorkload
from cutover_operator.models.status import MAX_PODS, Blocker, Proof, SignoffRecord, TrackedPod


def track(step: Step, workloads: list[PlannedWorkload]) -> list[Blocker]:
    """Adds the workloads' pods to status.pods, and updates the proofs of all that are there."""
    listed = {pod.uid: pod for pod in step.world.pods}
    seen = listed | {pod.uid: pod for pod in step.world.departed}
    tracked = {pod.uid: pod for pod in step.status.pods}
    for pod in seen.values():
        if pod.uid not in tracked and (workload := matching.old_workload_of(pod, workloads)):
            tracked[pod.uid] = TrackedPod(
                name=pod.name,
                uid=pod.uid,
                workload=str(workload),
                worker_names=list(pod.worker_names[:8]),
            )
    signed = signoffs.by_pod_uid(step)
    pods = [
        _judge(step, pod, seen.get(uid), uid in listed, signed.get(uid))
        for uid, pod in tracked.items()
    ]
    history = [pod.uid for pod in pods if pod.proof and pod.uid not in listed]
    dropped = set(history[: max(0, len(pods) - MAX_PODS)])
    pods = [pod for pod in pods if pod.uid not in dropped]
    step.record(pods=pods[:MAX_PODS])
    return [step.say.too_many_pods(MAX_PODS)] if len(pods) > MAX_PODS else []


def unproven(step: Step) -> list[TrackedPod]:
    return [pod for pod in step.status.pods if not pod.proof]


def waiting_for(step: Step, *, running_too: bool) -> list[Blocker]:
    listed = {pod.uid: pod for pod in step.world.pods}
    blockers = []
    for pod in unproven(step):
        if pod.uid not in listed:
            blockers.append(step.say.pod_vanished(pod))
        elif listed[pod.uid].is_lost(step.world.now):
            blockers.append(step.say.node_lost(pod))
        elif running_too:
            blockers.append(step.say.pod_still_running(pod, listed[pod.uid].grace_seconds))
    return blockers


def not_yet_deleted(step: Step) -> list[Pod]:
    wanted = {pod.uid for pod in unproven(step)}
    return [pod for pod in step.world.pods if pod.uid in wanted and not pod.deadline]


def holds(step: Step) -> list[HoldPod]:
    """Our finalizer keeps a pod's object, through a force delete too, until its kubelet reports."""
    pods = not_yet_deleted(step)
    return [HoldPod(pod.name, pod.uid) for pod in pods if step.finalizer not in pod.finalizers]


def deletions(step: Step, except_of: set[str]) -> list[DeletePod]:
    """Scaling is not enough: a relabelled pod has no controller, and a manager may scale back."""
    pods = not_yet_deleted(step)
    return [DeletePod(pod.name, pod.uid) for pod in pods if except_of.isdisjoint(pod.owners)]


def held(step: Step) -> list[Pod]:
    return [pod for pod in step.world.pods if step.finalizer in pod.finalizers]


def releases(step: Step) -> list[ReleasePod]:
    wanted = {pod.uid for pod in unproven(step)}
    return [ReleasePod(pod.name, pod.uid) for pod in held(step) if pod.uid not in wanted]


def _judge(
    step: Step, tracked: TrackedPod, pod: Pod | None, listed: bool, signoff: SignoffRecord | None
) -> TrackedPod:
    """What the API shows now overrules the record. The record speaks only for a pod now gone."""
    change: dict[str, object] = {"proof": None, "stopped_at": None, "signed_by": None}
    if pod and pod.proof:
        stopped_at = pod.stopped_at or tracked.stopped_at or step.world.now
        change |= {"proof": pod.proof, "stopped_at": stopped_at}
    elif not listed and tracked.proof in (Proof.TERMINATED, Proof.NEVER_SCHEDULED):
        return tracked
    elif signoff and (not listed or (pod and pod.is_lost(step.world.now))):
        change = {"proof": Proof.SIGNED, "stopped_at": signoff.signed_at}
        change["signed_by"] = signoff.signer
    return tracked.model_copy(update=change | {"node": pod.node if pod else tracked.node})
