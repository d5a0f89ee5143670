"""Follows each possible old worker by its pod's UID, from first sight to proof of stop."""

from collections.abc import Sequence

from cutover_operator.cluster.views import Pod
from cutover_operator.decision import matching, planning, signoffs
from cutover_operator.decision.world import World
from cutover_operator.resources.plan import PlannedWorkload
from cutover_operator.resources.status import MAX_PODS, Blocker, Proof, SignoffRecord, TrackedPod


def followed(world: World, workloads: Sequence[PlannedWorkload]) -> list[TrackedPod]:
    """The old workloads' pods and the undeclared writers, with their proofs as of now."""
    listed = {pod.uid: pod for pod in world.pods}
    seen = listed | {pod.uid: pod for pod in world.departed}
    # A person's word that a workload never deletes ends the suspicion of its pods.
    named = {str(each) for each in world.spec.old_workers.workloads}
    harmless = {str(each) for each in world.spec.storage.other_writers} - named
    tracked = {pod.uid: pod for pod in world.status.pods if pod.workload not in harmless}
    for uid, pod in seen.items():
        earlier = tracked.get(uid)
        workload = matching.old_workload_of(pod, workloads, world.claim)
        if workload and not planning.is_bystander(world, pod, workload, workloads):
            tracked[uid] = _tracked(pod, str(workload), earlier)
        elif earlier and earlier.workload in named and not planning.is_declared(world, pod):
            continue  # It was relabelled.
        elif planning.is_undeclared_writer(world, pod) and (earlier or not pod.proof):
            tracked[uid] = _tracked(pod, planning.owner_of(world, pod), earlier)
        else:
            tracked.pop(uid, None)

    signed = signoffs.by_pod_uid(world)
    pods = [
        _judged(world, pod, seen.get(uid), uid in listed, signed.get(uid))
        for uid, pod in tracked.items()
    ]
    history = [pod.uid for pod in pods if pod.proof and pod.uid not in listed]
    dropped = set(history[: max(0, len(pods) - MAX_PODS + 1)])
    return [pod for pod in pods if pod.uid not in dropped][:MAX_PODS]


def unproven(world: World) -> list[TrackedPod]:
    return [pod for pod in world.status.pods if not pod.proof]


def lost(world: World) -> list[Blocker]:
    """Pods for which no kubelet will give a proof."""
    listed = {pod.uid: pod for pod in world.pods}
    # A full list may have left some out.
    blockers = [world.say.too_many_pods(MAX_PODS)] if len(world.status.pods) == MAX_PODS else []
    for pod in unproven(world):
        if pod.uid not in listed:
            blockers.append(world.say.pod_vanished(pod))
        elif listed[pod.uid].is_lost(world.now):
            blockers.append(world.say.node_lost(pod))
    return blockers


def still_running(world: World) -> list[Blocker]:
    listed = {pod.uid: pod for pod in world.pods if not pod.is_lost(world.now)}
    waited_for = (pod for pod in _old_and_unproven(world) if pod.uid in listed)
    return [world.say.pod_still_running(p, listed[p.uid].grace_seconds) for p in waited_for]


def not_yet_deleted(world: World) -> list[Pod]:
    wanted = {pod.uid for pod in _old_and_unproven(world)}
    return [pod for pod in world.pods if pod.uid in wanted and not pod.deadline]


def kept(world: World) -> list[Pod]:
    """Those that have our finalizer."""
    return [pod for pod in world.pods if world.finalizer in pod.finalizers]


def returned(world: World) -> list[Pod]:
    """Old pods that got past the lock after the gate."""
    claim, proven = world.plan.terms.claim_name, {p.uid for p in world.status.pods if p.proof}
    return [
        pod
        for pod in world.pods
        if not (pod.proof or pod.uid in proven)
        and (workload := matching.old_workload_of(pod, world.old_workloads, claim))
        and matching.is_denied(workload, pod, claim)
    ]


def _old_and_unproven(world: World) -> list[TrackedPod]:
    """An undeclared writer is followed too, but it is not ours to stop."""
    old = {str(workload) for workload in world.old_workloads}
    return [pod for pod in unproven(world) if pod.workload in old]


def _tracked(pod: Pod, workload: str, earlier: TrackedPod | None) -> TrackedPod:
    # Some names, such as its address, come only once it runs.
    names = sorted({*pod.worker_names, *(earlier.worker_names if earlier else ())})[:8]
    if earlier:
        return earlier.model_copy(update={"workload": workload, "worker_names": names})
    return TrackedPod(name=pod.name, uid=pod.uid, workload=workload, worker_names=names)


def _judged(
    world: World, tracked: TrackedPod, pod: Pod | None, listed: bool, signoff: SignoffRecord | None
) -> TrackedPod:
    """What the API shows now overrules the record. The record speaks only for a pod now gone."""
    change: dict[str, object] = {"proof": None, "stopped_at": None, "signed_by": None}
    if pod and pod.proof:
        stopped_at = pod.stopped_at or tracked.stopped_at or world.now
        change |= {"proof": pod.proof, "stopped_at": stopped_at}
    elif not listed and tracked.proof in (Proof.TERMINATED, Proof.NEVER_SCHEDULED):
        return tracked
    elif signoff and (not listed or (pod and pod.is_lost(world.now))):
        change = {"proof": Proof.SIGNED, "stopped_at": signoff.signed_at}
        change["signed_by"] = signoff.signer
    return tracked.model_copy(update=change | {"node": pod.node if pod else tracked.node})
