"""Reads a cutover's world. Whatever cannot be read raises, or becomes a finding."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from operator import not_
from typing import Any, TypeVar, cast

from cutover_operator import admission, names
from cutover_operator.controller.api import Api, UnsupportedKind
from cutover_operator.controller.dry_runs import DryRuns
from cutover_operator.controller.logins import Logins
from cutover_operator.controller.pod_lists import PodList
from cutover_operator.decision.blockers import Blockers
from cutover_operator.decision.matching import BUILT_IN, lock_for
from cutover_operator.decision.step import owner_of
from cutover_operator.decision.world import Preflight, Workers, Workload, World
from cutover_operator.inventory.workloads import read_preflight, read_workers, read_workload
from cutover_operator.kube import KubeError
from cutover_operator.models.base import Json
from cutover_operator.models.cutover import DeletionCutover
from cutover_operator.models.signoff import CutoverSignoff
from cutover_operator.models.spec import WorkloadRef
from cutover_operator.models.status import Blocker, Phase
from fence_db import scripts
from fence_db.facts import DatabaseFacts

_AUTOSCALERS = ("HorizontalPodAutoscaler", "ScaledObject")
_RECENT_SECONDS = 30

T = TypeVar("T")


class Observer:
    def __init__(
        self, api: Api, say: Blockers, pods: PodList, logins: Logins, two_people: bool
    ) -> None:
        self._api = api
        self._say = say
        self._pods = pods
        self._logins = logins
        self._two_people = two_people
        self._dry_runs = DryRuns(api)
        self._migrations = scripts.checksums()
        self._recent: dict[str, tuple[float, Any]] = {}

    def surroundings(self, cutover: DeletionCutover) -> World:
        """All that seldom changes: everything but the pods and the database."""
        status = cutover.status
        lock = self._api.find("LimitRange", admission.lock_name(cutover.metadata.name))
        findings = self._logins.refresh(cutover.spec.database)
        world = World(_now(), cutover, self._migrations, self._two_people, lock=lock)
        world = replace(world, endpoint=self._logins.endpoint)
        if cutover.metadata.deletion_timestamp:
            return world
        signoffs = [
            CutoverSignoff.model_validate(body)
            for body in self._api.items("CutoverSignoff")
            if body["spec"]["cutoverName"] == cutover.metadata.name
        ]
        single_node = self._claim_is_on_one_node(cutover, findings)
        if not status.gated_at and (doubt := self._dry_runs.workers(cutover)):
            findings.append(self._say.workers_refused(doubt.message))
        passed = status.gated_at or (status.phase == Phase.MIGRATING and admission.is_gated(lock))
        if lock and status.plan and status.preflight_passed and not passed:
            terms = status.plan.terms
            if lock == lock_for(cutover.metadata.name, terms, lock, gated=False):
                world = replace(world, lock_doubt=self._dry_runs.lock(cutover, terms, lock))
        return replace(
            world,
            signoffs=signoffs,
            workloads=self._workloads(cutover, findings),
            single_node_claim=single_node,
            guard_doubt=self._dry_runs.guard(signoffs),
            preflight=self._preflight(cutover),
            workers=self._workers(cutover, findings),
            findings=findings,
        )

    def complete(self, world: World, pods_since: float | None) -> World:
        """Adds the pods, listed now or since that monotonic time, and then the database."""
        pods = self._pods.since(time.monotonic() if pods_since is None else pods_since)
        database, findings = self._logins.observe()
        if database:
            findings += self._logins.check_worker_login(database)
        return replace(
            world,
            now=_now(),
            pods=pods,
            pods_are_fresh=pods_since is None,
            database=database,
            owner_is_gone=self._owner_is_gone(world.cutover, database),
            findings=[*world.findings, *findings],
        )

    def _claim_is_on_one_node(self, cutover: DeletionCutover, findings: list[Blocker]) -> bool:
        name = cutover.spec.storage.claim_name
        read = partial(self._api.find, "PersistentVolumeClaim", name)
        claim = self._lately(f"claim {name}", read, keep=bool)
        if not claim or "deletionTimestamp" in claim["metadata"]:
            findings.append(self._say.claim_missing(name))
            return False
        modes = claim["spec"]["accessModes"]
        if "ReadWriteOncePod" in modes:
            why = f"the claim {name} is ReadWriteOncePod, so no preflight could mount it"
            findings.append(self._say.workers_refused(why))
        return "ReadWriteMany" not in modes

    def _workloads(self, cutover: DeletionCutover, findings: list[Blocker]) -> dict[str, Workload]:
        status = cutover.status
        approved = status.plan.terms.old_workloads if status.plan and status.gated_at else []
        refs: list[WorkloadRef] = [*status.stopped_workloads, *cutover.spec.old_workers.workloads]
        autoscalers = [] if status.locked_at else self._lately("autoscalers", self._autoscalers)
        found = {}
        for key, ref in {str(ref): ref for ref in [*refs, *approved]}.items():
            try:
                if workload := self._workload(ref, autoscalers):
                    found[key] = workload
            except UnsupportedKind as error:
                # Past the gate, the lock no longer needs the workload or its kind.
                if not status.gated_at:
                    findings.append(self._say.workload_unsupported(key, str(error)))
            except KubeError as error:
                if error.status != 403:
                    raise
                findings.append(self._say.kubernetes_refused(key, str(error)))
        return found

    def _workload(self, ref: WorkloadRef, autoscalers: Sequence[Json]) -> Workload | None:
        path = self._api.workload_path(ref)
        if not (body := self._api.client.find(path)):
            return None
        scale = None if ref.kind in BUILT_IN else self._api.client.send("GET", f"{path}/scale")
        workload = read_workload(ref, body, scale, list(autoscalers))
        if not workload.selector and ref.kind not in ("Pod", "CronJob"):
            raise UnsupportedKind("shows no label selector, so its pods cannot be told from others")
        return workload

    def _autoscalers(self) -> list[Json]:
        found = []
        for kind in _AUTOSCALERS:
            try:
                found += [body | {"kind": kind} for body in self._api.items(kind)]
            except KubeError as error:
                if error.status != 404:
                    raise
        return found

    def _preflight(self, cutover: DeletionCutover) -> Preflight | None:
        read = partial(self._api.find, "Job", names.preflight_name(cutover.metadata.name))
        is_due = cutover.status.database_identity and not cutover.status.gated_at
        body = read() if is_due else self._lately("preflight", read, keep=not_)
        return read_preflight(body) if body and _is_made_for(cutover, body) else None

    def _workers(self, cutover: DeletionCutover, findings: list[Blocker]) -> Workers | None:
        read = partial(self._api.find, "Deployment", names.workers_name(cutover.metadata.name))
        is_due = cutover.status.gated_at or cutover.status.phase == Phase.MIGRATING
        if not (body := read() if is_due else self._lately("workers", read, keep=not_)):
            return None
        if not _is_made_for(cutover, body):
            findings.append(self._say.workers_refused("another Deployment has that name"))
            return None
        return read_workers(body)

    def _lately(
        self, topic: str, read: Callable[[], T], keep: Callable[[T], bool] = lambda _: True
    ) -> T:
        """Spares the API server a read on which no guarantee rests, if its answer is the usual."""
        until, answer = self._recent.get(topic, (0, None))
        if time.monotonic() > until:
            answer = read()
            self._recent[topic] = time.monotonic() + _RECENT_SECONDS * keep(answer), answer
        return cast(T, answer)

    def _owner_is_gone(self, cutover: DeletionCutover, database: DatabaseFacts | None) -> bool:
        if not (database and database.ticket) or database.ticket.owner == owner_of(cutover):
            return False
        match database.ticket.owner.split("/"):
            case [namespace, name, uid]:
                try:
                    body = Api(self._api.client, namespace).find("DeletionCutover", name)
                except KubeError as error:
                    if error.status != 403:
                        raise
                    return False
                return not body or body["metadata"]["uid"] != uid
            case _:
                # `fence-db migrate` took it, and has exited.
                return True


def _is_made_for(cutover: DeletionCutover, body: Json) -> bool:
    return bool(
        body["metadata"].get("labels", {}).get(names.CUTOVER_LABEL) == cutover.metadata.name
    )


def _now() -> datetime:
    return datetime.now(UTC)
