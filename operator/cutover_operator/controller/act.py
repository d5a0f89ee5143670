"""Carries out actions."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from itertools import groupby

from cutover_operator import names
from cutover_operator.cluster import writes
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import KubeError
from cutover_operator.controller.logins import Logins
from cutover_operator.controller.preparation import Preparation, StillPreparing
from cutover_operator.decision import actions as do
from cutover_operator.decision import evidence
from cutover_operator.decision.blockers import Blockers
from cutover_operator.decision.decide import Decision
from cutover_operator.decision.world import Failure
from cutover_operator.resources.cutover import DeletionCutover
from fence_db.errors import DatabaseError
from fence_db.facts import Report
from fence_db.install import cutover as protocol

_AT_ONCE = 8


class Actor:
    def __init__(self, api: Api, say: Blockers, logins: Logins, wake: Callable[[], None]) -> None:
        self._api = api
        self._say = say
        self._logins = logins
        self.preparation = Preparation(wake)
        self._failure: Failure | None = None

    def run(
        self, cutover: DeletionCutover, decision: Decision
    ) -> tuple[list[do.Action], Failure | None]:
        """What succeeded, and the first failure. A conflict raises: the facts were stale."""
        self.preparation.forget_unless_in(decision.actions)
        results: list[do.Action | Failure] = []
        attempt = partial(self._try, cutover)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                for _, alike in groupby(decision.actions, key=type):
                    if not any(isinstance(result, Failure) for result in results):
                        results += pool.map(attempt, alike)
            except StillPreparing:
                # Its last failure stands until it ends.
                results += [self._failure] if self._failure else []
            results += pool.map(attempt, decision.chores)
        self._failure = next((result for result in results if isinstance(result, Failure)), None)
        return [result for result in results if not isinstance(result, Failure)], self._failure

    def _try(self, cutover: DeletionCutover, action: do.Action) -> do.Action | Failure:
        try:
            if isinstance(action, do.DatabaseAction):
                self._in_database(cutover, action)
            else:
                self._in_cluster(cutover, action)
        except DatabaseError as error:
            return Failure(action, self._logins.blocker(error))
        except KubeError as error:
            if error.status in (0, 409) and not isinstance(action, do.RunPreflight):
                raise
            target = _target(cutover, action)
            return Failure(action, self._say.kubernetes_refused(target, str(error)))
        return action

    def _in_database(self, cutover: DeletionCutover, action: do.DatabaseAction) -> None:
        database = self._logins.owner
        assert database
        match action:
            case do.Prepare():
                self.preparation.run(database, action)
            case do.Gate(ticket, stopped):
                protocol.gate(database, ticket, stopped, _report(cutover))
            case do.Record(ticket):
                protocol.record(database, ticket, _report(cutover))
            case do.Abort(ticket):
                self.preparation.cancel()
                protocol.abort(database, ticket)
            case do.Release(ticket):
                self.preparation.cancel()
                protocol.release(database, ticket)
            case do.Pause(ticket, by, reason):
                protocol.pause(database, ticket, by, reason)
            case do.Resume(ticket, by, restored, reason):
                protocol.resume(database, ticket, by, reason, restored=restored)

    def _in_cluster(self, cutover: DeletionCutover, action: do.Action) -> None:
        api, finalizer = self._api, names.proof_finalizer(cutover.metadata.uid)
        match action:
            case do.SetFinalizer(present):
                writes.set_finalizer(api, cutover, present)
            case do.KeepPod(name, uid):
                writes.set_pod_finalizer(api, name, uid, finalizer, present=True)
            case do.ReleasePod(name, uid):
                writes.set_pod_finalizer(api, name, uid, finalizer, present=False)
            case do.DeletePod(name, uid):
                writes.delete_pod(api, name, uid)
            case do.Scale(workload, replicas, version):
                writes.scale(api, workload, replicas, version)
            case do.HandBack(workload, replicas):
                writes.hand_back(api, workload, cutover.spec.storage.claim_name, replicas)
            case do.Nudge(workload):
                writes.nudge(api, workload)
            case do.WriteLock(lock):
                writes.put_lock(api, lock)
            case do.DeleteLock(lock):
                writes.delete_lock(api, lock)
            case do.RunPreflight(node, login):
                writes.run_preflight(api, cutover, node, login)
            case do.DeletePreflight(uid):
                writes.delete_preflight(api, cutover, uid)
            case do.ApplyWorkers(login):
                writes.put_workers(api, cutover, login)
            case do.SetBudget(present):
                writes.set_budget(api, cutover, present)
            case do.OpenDesk(request, node):
                writes.open_desk(api, cutover, request, node)
            case do.CloseDesk(name, uid):
                writes.close_desk(api, name, uid)


def _report(cutover: DeletionCutover) -> Report:
    return evidence.for_database(cutover, datetime.now(UTC))


def _target(cutover: DeletionCutover, action: do.Action) -> str:
    name = cutover.metadata.name
    match action:
        case do.KeepPod() | do.ReleasePod() | do.DeletePod():
            return f"Pod/{action.name}"
        case do.Scale(workload) | do.HandBack(workload) | do.Nudge(workload):
            return str(workload)
        case do.WriteLock(lock) | do.DeleteLock(lock):
            return f"LimitRange/{lock.name}"
        case do.RunPreflight() | do.DeletePreflight():
            return f"Job/{names.preflight_name(name)}"
        case do.ApplyWorkers():
            return f"Deployment/{names.workers_name(name)}"
        case do.SetBudget():
            return f"PodDisruptionBudget/{names.workers_name(name)}"
        case do.OpenDesk(request):
            return f"Pod/{request.metadata.name}"
        case _:
            return f"DeletionCutover/{name}"
