"""Compares the database's account of who deletes with the plan's.

A name is a guess, and time is evidence: a proof of stop covers only what came before it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cutover_operator.cluster import kinds
from cutover_operator.decision import signoffs
from cutover_operator.decision.world import World
from cutover_operator.hosts import goes_by, host_of
from cutover_operator.resources.plan import MAX_QUEUE_WORKERS, QueueWorker
from cutover_operator.resources.status import Blocker, TrackedPod
from fence_db.facts import StoppedWorker, WorkerTrace

# Kubernetes keeps whole seconds, and the clocks are not the same one.
_SKEW = timedelta(seconds=2)
# The application's. A job's row tells only when its lease ends.
_LEASE = timedelta(seconds=120)


@dataclass(frozen=True)
class _Account:
    """One worker id, and what is known of the process behind it."""

    worker: QueueWorker
    has_blocked: bool
    stopped_at: datetime | None = None
    # No other process can have had this id.
    is_certain: bool = False
    blocker: Blocker | None = None


def listed(world: World) -> list[QueueWorker]:
    """For the plan. One that has blocked stays, although the database soon forgets it."""
    accounts = sorted(_accounts(world), key=lambda each: not (each.blocker or each.has_blocked))
    return [
        each.worker
        if each.blocker or each.has_blocked
        else QueueWorker(id=each.worker.id, runs_on=each.worker.runs_on)
        for each in accounts[:MAX_QUEUE_WORKERS]
    ]


def strangers(world: World) -> list[Blocker]:
    return [each.blocker for each in _accounts(world) if each.blocker]


def covered_leases(world: World) -> tuple[StoppedWorker, ...]:
    """The leases that the gate may take over. It refuses any that has come since."""
    return tuple(
        StoppedWorker(each.worker.id, each.worker.lease_ends, each.is_certain)
        for each in _accounts(world)
        if each.stopped_at and each.worker.lease_ends
    )


def _accounts(world: World) -> list[_Account]:
    # Past the gate the queue's workers are fenced ones, and the lock-out answers for the rest.
    if not world.database or world.database_is_gated:
        return []
    earlier = {worker.id: worker for worker in world.plan.queue_workers if worker.active_at}
    workers = earlier | {
        trace.worker_id: _latest(trace, earlier.get(trace.worker_id), world.database.now)
        for trace in world.database.workers
    }
    ids = sorted(workers)
    return [_account(world, workers[each], ids, has_blocked=each in earlier) for each in ids]


def _latest(trace: WorkerTrace, earlier: QueueWorker | None, now: datetime) -> QueueWorker:
    times = [trace.last_ended_at, earlier.active_at if earlier else None]
    ends = trace.lease_expires_at
    if ends and not (earlier and earlier.lease_ends == ends):
        times.append(min(ends - _LEASE, now))
    active_at = max(filter(None, times), default=now)
    return QueueWorker(id=trace.worker_id, active_at=active_at, lease_ends=ends)


def _account(world: World, worker: QueueWorker, ids: Sequence[str], has_blocked: bool) -> _Account:
    pods = [pod for pod in world.status.pods if goes_by(worker.id, pod.name, *pod.worker_names)]
    vouched = signoffs.for_worker(world, worker.id, ids)
    declared = [host for host in world.spec.old_workers.external_hosts if goes_by(worker.id, host)]
    places = [f"Pod/{pod.name}" for pod in pods] + [f"Host/{each.subject}" for each in vouched]
    places += [f"Host/{host}" for host in declared]
    worker = worker.model_copy(update={"runs_on": next(iter(places), None)})
    # The id says which worker is meant. The host has only to be one that a sign-off can name.
    host = (
        declared[0]
        if declared
        else re.sub(r"[^-\w.:]|^[-_.:]", "0", host_of(worker.id), flags=re.ASCII)[:253]
    )

    if any(not pod.stopped_at for pod in pods):
        return _Account(worker, has_blocked)
    stops = [pod.stopped_at for pod in pods if pod.stopped_at]
    if stops := stops + [each.signed_at for each in vouched]:
        if _was_active_after(worker, max(stops)):
            blocker = world.say.active_after_stop(places[0], host, worker.id)
            return _Account(worker, has_blocked, blocker=blocker)
        # With no allowance for the clocks, since a host can start again under the same id.
        is_vouched = any(worker.active_at and worker.active_at < r.signed_at for r in vouched)
        is_certain = is_vouched or (bool(pods) and all(_has_its_own_name(worker, p) for p in pods))
        return _Account(worker, has_blocked, max(stops), is_certain)
    if declared and not set(declared) & signoffs.vouched_hosts(world):
        # Its host's sign-off is asked for already.
        return _Account(worker, has_blocked=True)
    if not has_blocked and _is_bygone_pod(world, worker):
        return _Account(worker, has_blocked=False)
    return _Account(worker, has_blocked, blocker=world.say.undeclared_worker(host, worker.id))


def _has_its_own_name(worker: QueueWorker, pod: TrackedPod) -> bool:
    """A StatefulSet's pod, a bare one or a fixed id may have a twin in a standby cluster."""
    is_generated = re.fullmatch(f".+{kinds.GENERATED_SUFFIX}", pod.name)
    return bool(is_generated) and goes_by(worker.id, pod.name)


def _is_bygone_pod(world: World, worker: QueueWorker) -> bool:
    """A pod that was replaced before this cutover existed. It has no lease to unlink under."""
    created = world.cutover.metadata.creation_timestamp
    if worker.lease_ends or not created or _was_active_after(worker, created):
        return False
    names = (re.escape(each.name) + kinds.of(each).pod_suffix for each in world.old_workloads)
    return any(re.fullmatch(rf"{name}(-\d+)?", worker.id) for name in names)


def _was_active_after(worker: QueueWorker, time: datetime) -> bool:
    return worker.active_at is not None and worker.active_at > time + _SKEW
