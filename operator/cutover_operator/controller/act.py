"""Carries out actions. Each write names the version or UID that its decision saw."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby

from cutover_operator import kube, names, templates
from cutover_operator.controller.api import Api
from cutover_operator.controller.logins import Logins
from cutover_operator.decision import actions as do
from cutover_operator.decision.blockers import Blockers
from cutover_operator.decision.decide import Decision
from cutover_operator.decision.world import Failure
from cutover_operator.models.base import Json
from cutover_operator.models.cutover import DeletionCutover
from fence_db.errors import DatabaseError
from fence_db.install import cutover as protocol

_AT_ONCE = 8


class Actor:
    def __init__(self, api: Api, say: Blockers, logins: Logins) -> None:
        self._api = api
        self._say = say
        self._logins = logins

    def run(
        self, cutover: DeletionCutover, decision: Decision
    ) -> tuple[list[do.Action], Failure | None]:
        """What succeeded, and the first failure. A conflict raises: the facts were stale."""
        results: list[do.Action | Failure] = []
        attempt = partial(self._try, cutover)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for _, alike in groupby(decision.actions, key=type):
                if not any(isinstance(result, Failure) for result in results):
                    results += pool.map(attempt, alike)
            results += pool.map(attempt, decision.chores)
        done = [result for result in results if not isinstance(result, Failure)]
        return done, next((result for result in results if isinstance(result, Failure)), None)

    def _try(self, cutover: DeletionCutover, action: do.Action) -> do.Action | Failure:
        try:
            if isinstance(action, do.DatabaseAction):
                self._in_database(action)
            else:
                self._in_cluster(cutover, action)
        except DatabaseError as error:
            return Failure(action, self._logins.blocker(error))
        except kube.KubeError as error:
            if error.status in (0, 409) and not isinstance(action, do.RunPreflight):
                raise
            target = _target(cutover, action)
            return Failure(action, self._say.kubernetes_refused(target, str(error)))
        return action

    def _in_database(self, action: do.DatabaseAction) -> None:
        database = self._logins.owner
        assert database
        match action:
            case do.Prepare(ticket, replacing):
                protocol.prepare(database, ticket, replacing=replacing)
            case do.Gate(ticket, stopped):
                protocol.gate(database, ticket, stopped)
            case do.Abort(ticket):
                protocol.abort(database, ticket)
            case do.Release(ticket):
                protocol.release(database, ticket)
            case do.Pause(ticket, by):
                protocol.pause(database, ticket, by)
            case do.Resume(ticket, by):
                protocol.resume(database, ticket, by)

    def _in_cluster(self, cutover: DeletionCutover, action: do.Action) -> None:
        api = self._api
        match action:
            case do.SetFinalizer(present):
                self._set_finalizer(cutover, present)
            case do.HoldPod() | do.ReleasePod() | do.DeletePod():
                self._on_pod(action, names.proof_finalizer(cutover.metadata.uid))
            case do.Scale():
                self._scale(action)
            case do.WriteLock(body) if "resourceVersion" in body["metadata"]:
                api.replace(body)
            case do.WriteLock(body):
                api.create(body)
            case do.DeleteLock({"metadata": {"name": name, "resourceVersion": version}}):
                api.delete("LimitRange", name, resourceVersion=version)
            case do.RunPreflight(node):
                api.create(templates.preflight_job(cutover, node))
            case do.DeletePreflight(uid):
                api.delete("Job", names.preflight_name(cutover.metadata.name), uid=uid)
            case do.ApplyWorkers(endpoint):
                api.apply(templates.deployment(cutover, endpoint))

    def _set_finalizer(self, cutover: DeletionCutover, present: bool) -> None:
        others = [name for name in cutover.metadata.finalizers if name != names.CLEANUP_FINALIZER]
        metadata = {
            "resourceVersion": cutover.metadata.resource_version,
            "finalizers": [*others, names.CLEANUP_FINALIZER] if present else others,
        }
        path = self._api.path("DeletionCutover", cutover.metadata.name)
        self._api.patch(path, {"metadata": metadata})

    def _on_pod(self, action: do.PodAction, finalizer: str) -> None:
        """Deletion keeps the pod's own grace period: the operator never forces one."""
        adding = isinstance(action, do.HoldPod)
        field = "finalizers" if adding else "$deleteFromPrimitiveList/finalizers"
        patch = {"metadata": {"uid": action.uid, field: [finalizer]}}
        try:
            if isinstance(action, do.DeletePod):
                self._api.delete("Pod", action.name, uid=action.uid)
            else:
                self._api.patch(self._api.path("Pod", action.name), patch, kube.STRATEGIC)
        except kube.KubeError as error:
            # It is gone, replaced or already being deleted. The next list shows which.
            moved_on = "metadata.uid" in str(error) or "no new finalizers" in str(error)
            if not (error.status in (404, 409) or moved_on):
                raise

    def _scale(self, action: do.Scale) -> None:
        path, stop = self._api.workload_path(action.workload), action.replicas == 0
        spec: Json
        if action.workload.kind == "DaemonSet":
            selector = {names.NO_NODE_LABEL: "true" if stop else None}
            spec = {"template": {"spec": {"nodeSelector": selector}}}
        elif action.workload.kind in ("CronJob", "Job"):
            spec = {"suspend": stop}
        else:
            path, spec = f"{path}/scale", {"replicas": action.replicas}
        self._api.patch(path, {"metadata": {"resourceVersion": action.version}, "spec": spec})


def _target(cutover: DeletionCutover, action: do.Action) -> str:
    name = cutover.metadata.name
    match action:
        case do.HoldPod() | do.ReleasePod() | do.DeletePod():
            return f"Pod/{action.name}"
        case do.Scale(workload):
            return str(workload)
        case do.WriteLock(body) | do.DeleteLock(body):
            return f"LimitRange/{body['metadata']['name']}"
        case do.RunPreflight() | do.DeletePreflight():
            return f"Job/{names.preflight_name(name)}"
        case do.ApplyWorkers():
            return f"Deployment/{names.workers_name(name)}"
        case _:
            return f"DeletionCutover/{name}"
