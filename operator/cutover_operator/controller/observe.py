"""Reads a cutover's world. Whatever cannot be read raises, or becomes a finding."""

import os
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar

from cutover_operator import names
from cutover_operator.cluster import dry_runs, lock, reads, templates
from cutover_operator.cluster.api import Api, UnsupportedKind
from cutover_operator.cluster.client import KubeError
from cutover_operator.cluster.views import Budget, Doubt, Preflight, Workers, Workload
from cutover_operator.controller.cache import FOR_EVER, Cache
from cutover_operator.controller.logins import Logins
from cutover_operator.decision import matching, planning
from cutover_operator.decision.blockers import Blockers
from cutover_operator.decision.world import World
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.spec import WorkloadRef
from cutover_operator.resources.status import Blocker
from fence_db import scripts
from fence_db.facts import DatabaseFacts, Rehearsal

# For reads on which no guarantee rests.
_RECENT_SECONDS = 30
_RETRY_SECONDS = 15
# How long a denial counts as proof that the lock holds.
_LOCK_PROOF_SECONDS = 15
_LOGIN_SECONDS = 30
# A worker that has just started is not ready for no reason of its own.
_WARM_UP = timedelta(seconds=10)

T = TypeVar("T")


class Observer:
    def __init__(
        self, api: Api, say: Blockers, cache: Cache, logins: Logins, two_people: bool
    ) -> None:
        self._api = api
        self._say = say
        self._cache = cache
        self._logins = logins
        self._two_people = two_people
        self._migrations = scripts.checksums()

    def surroundings(self, cutover: DeletionCutover) -> World:
        """All that seldom changes: everything but the pods and the database."""
        name = cutover.metadata.name
        world = World(
            _now(), cutover, self._migrations, self._two_people, lock=reads.lock_of(self._api, name)
        )
        findings = self._logins.refresh(cutover.spec.database)
        world = replace(world, login=self._logins.digest, own_image=self._own_image(world))
        if cutover.metadata.deletion_timestamp:
            return world
        signoffs = reads.signoffs(self._api, name)
        # After the sign-offs were read, so that it speaks for the time of the newest.
        uids = frozenset(signoff.metadata.uid for signoff in signoffs)
        guard_doubt = self._while_fine(world, "guard", partial(dry_runs.try_guard, self._api), uids)
        world = replace(
            world,
            signoffs=signoffs,
            guard_doubt=guard_doubt,
            lock_doubt=self._lock_doubt(world),
            single_node_claim=self._claim_is_on_one_node(world, findings),
            workloads=self._workloads(world, findings),
            neighbours=self._neighbours(world, findings),
            preflight=self._preflight(world),
            workers=self._workers(world, findings),
        )
        findings += self._refused_hand_backs(world)
        cautions: list[Blocker] = []
        # Not before the workers are up, so that deletion is down no longer for these.
        if world.workers and world.workers.ready and world.status.gated_at:
            world = replace(world, budgets=self._budgets(world, cautions))
            cautions += self._refused_logins(world)
        return replace(world, findings=findings, cautions=cautions)

    def complete(self, world: World, pods_age: float) -> World:
        """Adds the pods, from a list at most that old, and then the database."""
        pods = self._cache.recall("pods", partial(reads.pods, self._api), pods_age)
        database, findings = self._logins.observe()
        world = replace(
            world, now=_now(), pods=pods, pods_are_fresh=not pods_age, database=database
        )
        return replace(
            world,
            rehearsal=self._rehearsal(world, database),
            owner_is_gone=self._owner_is_gone(world.cutover, database),
            worker_fault=self._worker_fault(world),
            findings=[*world.findings, *findings],
        )

    def _own_image(self, world: World) -> str | None:
        """Needed only while the schema is upgraded. The chart names the operator's pod."""
        if world.status.prepared or not world.status.gated_at or "POD_NAME" not in os.environ:
            return None
        home = Api(self._api.kube, os.environ["POD_NAMESPACE"])
        return reads.operator_image(home, os.environ["POD_NAME"])

    def _lock_doubt(self, world: World) -> Doubt | None:
        status = world.status
        is_due = status.preflight_passed and not status.gated_at
        if not (is_due and world.lock and world.lock == matching.lock_for(world, gated=False)):
            return world.lock_doubt
        rules = lock.rules_for(world.old_workloads)
        ask = partial(dry_runs.try_lock, self._api, world.cutover, rules)
        question = world.lock.version, status.plan_digest
        return self._while_fine(world, "lock", ask, question, _LOCK_PROOF_SECONDS)

    def _claim_is_on_one_node(self, world: World, findings: list[Blocker]) -> bool:
        read = partial(reads.access_modes, self._api, world.claim)
        modes = self._cache.recall(
            ("claim", world.claim), read, lambda m: _RECENT_SECONDS * bool(m)
        )
        if not modes:
            findings.append(self._say.claim_missing(world.claim))
        if "ReadWriteOncePod" in modes:
            why = f"the claim {world.claim} is ReadWriteOncePod, so no preflight could mount it"
            findings.append(self._say.workers_refused(why))
        return bool(modes) and "ReadWriteMany" not in modes

    def _workloads(self, world: World, findings: list[Blocker]) -> dict[str, Workload]:
        status = world.status
        refs: list[WorkloadRef] = [*status.stopped_workloads, *world.spec.old_workers.workloads]
        refs += world.old_workloads if status.gated_at else []
        read, age = partial(reads.autoscalers, self._api), _RECENT_SECONDS
        autoscalers = [] if status.locked_at else self._cache.recall("autoscalers", read, age)
        found = {}
        for key, ref in {str(ref): ref for ref in refs}.items():
            try:
                if workload := reads.workload(self._api, ref, autoscalers):
                    found[key] = workload
            except UnsupportedKind as error:
                # Past the gate, the lock no longer needs the workload or its kind.
                if not status.gated_at:
                    findings.append(self._say.workload_unsupported(key, str(error)))
            except KubeError as error:
                findings.append(self._forbidden(key, error))
        return found

    def _neighbours(self, world: World, findings: list[Blocker]) -> list[Workload]:
        status = world.status
        # While deletion is down, nothing that could wait is read.
        is_down = status.locked_at and not (status.workers and status.workers.ready)
        is_down = is_down and all(blocker.self_clearing for blocker in status.blockers)
        age = FOR_EVER if is_down else 2 * _RECENT_SECONDS if status.gated_at else _RETRY_SECONDS
        try:
            return self._cache.recall("neighbours", partial(reads.neighbours, self._api), age)
        except KubeError as error:
            findings.append(self._forbidden(f"Namespace/{self._api.namespace}", error))
            return []

    def _preflight(self, world: World) -> Preflight | None:
        read, status = partial(reads.preflight, self._api, world.name), world.status
        has_passed = status.preflight_passed == templates.preflight_revision(
            world.cutover, world.login
        )
        if not (status.gated_at or has_passed):
            return read()
        return self._while_fine(world, "preflight", read, status.preflight_passed, _RECENT_SECONDS)

    def _workers(self, world: World, findings: list[Blocker]) -> Workers | None:
        read = partial(reads.workers, self._api, world.name)
        try:
            if world.status.gated_at or world.status.gate_sent:
                return read()
            ask = partial(dry_runs.try_workers, self._api, world.cutover)
            if why := self._while_fine(
                world, "dry run", ask, templates.workers_revision(world.cutover)
            ):
                findings.append(self._say.workers_refused(why))
            return self._while_fine(world, "workers", read, None, _RECENT_SECONDS)
        except reads.NameTaken:
            findings.append(self._say.workers_refused("another Deployment has that name"))
            return None

    def _budgets(self, world: World, cautions: list[Blocker]) -> list[Budget] | None:
        try:
            return self._cache.recall(
                (world.name, "budgets"),
                partial(reads.budgets, self._api, world.name),
                lambda found: 0 if planning.budget_is_due(world, found) else 2 * _RECENT_SECONDS,
                world.cutover.metadata.uid,
            )
        except KubeError as error:
            ref = f"PodDisruptionBudget/{names.workers_name(world.name)}"
            cautions.append(self._say.kubernetes_refused(ref, str(error)))
            return None

    def _refused_logins(self, world: World) -> list[Blocker]:
        return self._cache.recall(
            (world.name, "logins"), self._logins.try_afresh, lambda _: _LOGIN_SECONDS, world.login
        )

    def _refused_hand_backs(self, world: World) -> Iterator[Blocker]:
        for planned in () if world.status.locked_at else world.old_workloads:
            if planned.hand_back and str(planned) in world.workloads:
                ask = partial(dry_runs.try_hand_back, self._api, planned, world.claim)
                if why := self._while_fine(world, str(planned), ask, world.status.plan_digest):
                    yield self._say.kubernetes_refused(str(planned), why)

    def _worker_fault(self, world: World) -> str | None:
        for pod in planning.new_workers(world):
            is_warm = pod.running_since and world.now > pod.running_since + _WARM_UP
            if is_warm and pod.address and not pod.is_ready:
                fault = reads.worker_fault(pod.address)
                return fault and f"Pod/{pod.name}: {fault}"
        return None

    def _rehearsal(self, world: World, database: DatabaseFacts | None) -> Rehearsal | None:
        if world.status.gated_at or not (database and world.needs_rehearsal):
            return None
        if database.problems:
            return Rehearsal(skipped=["the gate, until the schema is repaired"])
        return self._cache.recall(
            (world.name, "rehearsal"),
            self._logins.rehearse,
            lambda found: _RETRY_SECONDS if found.failures else FOR_EVER,
            (world.cutover.metadata.uid, world.status.attempt, self._logins.owner),
        )

    def _owner_is_gone(self, cutover: DeletionCutover, database: DatabaseFacts | None) -> bool:
        if not (database and database.ticket) or database.ticket.owner == cutover.owner_id:
            return False
        match database.ticket.owner.split("/"):
            case [namespace, name, uid]:
                try:
                    owner = reads.cutover(Api(self._api.kube, namespace), name)
                except KubeError as error:
                    if error.status != 403:
                        raise
                    return False
                return not owner or owner.metadata.uid != uid
            case _:
                # `fence-db migrate` took it, and has exited.
                return True

    def _while_fine(
        self,
        world: World,
        topic: str,
        read: Callable[[], T | None],
        question: Hashable,
        seconds: float = FOR_EVER,
    ) -> T | None:
        """Only the answer None is kept."""
        return self._cache.recall(
            (world.name, topic),
            read,
            lambda answer: 0 if answer else seconds,
            (world.cutover.metadata.uid, question),
        )

    def _forbidden(self, ref: str, error: KubeError) -> Blocker:
        if error.status != 403:
            raise error
        return self._say.kubernetes_refused(ref, str(error))


def _now() -> datetime:
    return datetime.now(UTC)
