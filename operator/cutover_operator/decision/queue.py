"""Holds the database's account of who deletes against the plan's."""

import re
from datetime import datetime, timedelta

from cutover_operator.decision import matching, signoffs
from cutover_operator.decision.step import Step
from cutover_operator.models.plan import MAX_QUEUE_WORKERS, PlannedWorkload, QueueWorker
from cutover_operator.models.signoff import SignoffType
from cutover_operator.models.status import Blocker, Phase
from fence_db.facts import WorkerTrace

# Kubernetes keeps whole seconds, and the clocks are not the same one.
_SKEW = timedelta(seconds=2)
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"


def audit(step: Step, workloads: list[PlannedWorkload]) -> tuple[list[Blocker], tuple[str, ...]]:
    """What blocks, and the worker ids that are proven stopped."""
    database = step.world.database
    # Past the gate the queue's workers are fenced ones, and the lock-out answers for the rest.
    if not database or step.database_is_gated:
        return [], ()
    blockers, stopped, shown = [], [], []
    for trace in sorted(database.workers, key=lambda trace: trace.worker_id):
        host = _host_of(trace.worker_id)
        runs_on, stopped_at = _account_for(step, trace.worker_id, workloads)
        shown.append(QueueWorker(id=trace.worker_id, runs_on=runs_on))
        if not runs_on:
            if not _is_bygone_pod(step, trace, workloads):
                blockers.append(step.say.undeclared_worker(host, trace.worker_id))
        elif stopped_at and _ended_a_job_after(trace, stopped_at):
            blockers.append(step.say.active_after_stop(runs_on, host, trace.worker_id))
        elif stopped_at:
            stopped.append(trace.worker_id)
    if plan := step.status.plan:
        step.record(plan=plan.model_copy(update={"queue_workers": shown[:MAX_QUEUE_WORKERS]}))
    return blockers, tuple(stopped)


def _account_for(
    step: Step, worker_id: str, workloads: list[PlannedWorkload]
) -> tuple[str | None, datetime | None]:
    """Where a worker id runs, and since when everything that goes by that id is stopped."""
    hosts = [host for host in step.spec.old_workers.external_hosts if _goes_by(worker_id, host)]
    signed = [
        record
        for record in signoffs.counted(step, SignoffType.HOST_STOPPED)
        if _goes_by(worker_id, record.subject or "")
    ]
    stops: list[tuple[str, datetime | None]] = [
        (f"Pod/{pod.name}", pod.stopped_at)
        for pod in step.status.pods
        if _goes_by(worker_id, pod.name, *pod.worker_names)
    ]
    stops = stops or [
        (f"Pod/{pod.name}", None)
        for pod in step.world.pods
        if matching.old_workload_of(pod, workloads)
        and _goes_by(worker_id, pod.name, *pod.worker_names)
    ]
    stops += [(f"Host/{record.subject}", record.signed_at) for record in signed]
    if hosts and not signed:
        stops.append((f"Host/{hosts[0]}", None))
    times = [time for _, time in stops if time]
    if not stops:
        return None, None
    return stops[0][0], max(times) if len(times) == len(stops) else None


def _is_bygone_pod(step: Step, trace: WorkerTrace, workloads: list[PlannedWorkload]) -> bool:
    """A pod that a rollout replaced before the attempt began. It has no lease to unlink under."""
    status = step.status
    began = (
        t.at for t in status.timeline if (t.phase, t.attempt) == (Phase.PREPARING, status.attempt)
    )
    if trace.leases or any(_ended_a_job_after(trace, time) for time in began):
        return False
    return any(re.fullmatch(_pod_names(w) + r"(-\d+)?", trace.worker_id) for w in workloads)


def _pod_names(workload: PlannedWorkload) -> str:
    generated = rf"(-{_RANDOM}{{1,10}}|-\d+)?-{_RANDOM}{{5}}"
    suffix = {"StatefulSet": r"-\d+", "Pod": ""}.get(workload.kind, generated)
    return re.escape(workload.name) + suffix


def _ended_a_job_after(trace: WorkerTrace, time: datetime) -> bool:
    return trace.last_ended_at is not None and trace.last_ended_at > time + _SKEW


def _host_of(worker_id: str) -> str:
    """An old worker's id is hostname-pid, unless it was given one."""
    host, _, pid = worker_id.rpartition("-")
    return host if host and pid.isdecimal() else worker_id


def _goes_by(worker_id: str, *host_names: str) -> bool:
    """People and `hostname` disagree on case, and on whether a name has its domain."""
    own = worker_id.lower(), _host_of(worker_id).lower()
    return any(
        mine == name or mine.partition(".")[0] == name or name.partition(".")[0] == mine
        for name in map(str.lower, host_names)
        for mine in own
    )
