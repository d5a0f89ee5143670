"""Brings the status up to date with what was seen, before any stage looks at it."""

from datetime import timedelta

from cutover_operator import names
from cutover_operator.decision import hand_back, planning, proofs, queue, signoffs
from cutover_operator.decision.world import World
from cutover_operator.resources.status import DeletionStatus, Phase, WorkersStatus

_SHORTEST_SAMPLE = timedelta(seconds=5)
_LONGEST_RATE = timedelta(seconds=45)
# At rest the counts are written only this often, to show that they are still read.
_LONGEST_SAMPLE = timedelta(minutes=5)


def before_gate(world: World) -> World:
    status = world.status
    workloads = planning.old_workloads(world)
    changes = []
    if world.sees_its_database and not planning.missing_workloads(world):
        plan = planning.draft(world, workloads)
        if status.plan and plan.terms != status.plan.terms:
            changes = plan.terms.changes_since(status.plan.terms)
        world = world.noting({"plan": plan, "plan_digest": plan.terms.digest(), "gated_at": None})
    world = world.noting(
        {
            "signoffs": signoffs.reviewed(world, after_gate=False, changes=changes),
            "colocate_with": planning.placement(world),
            "locked_at": status.locked_at if world.has_begun else None,
            "gate_sent": status.gate_sent or status.phase == Phase.MIGRATING,
        }
    )
    world = world.noting({"pods": proofs.followed(world, workloads)})
    if world.status.plan and world.sees_its_database:
        listed = {"queue_workers": queue.listed(world)}
        world = world.noting({"plan": world.plan.model_copy(update=listed)})
    return world


def after_gate(world: World) -> World:
    return world.noting(
        {
            "signoffs": signoffs.reviewed(world, after_gate=True),
            "colocate_with": planning.placement(world),
            "stopped_workloads": hand_back.followed(world),
            "workers": _workers(world),
            "deletion": _deletion(world),
        }
    )


def _workers(world: World) -> WorkersStatus | None:
    if not (found := world.workers):
        return None
    return WorkersStatus(
        desired=found.desired,
        ready=found.ready,
        updated=found.updated,
        replicas=found.pods,
        selector=names.workers_selector(world.name),
    )


def _deletion(world: World) -> DeletionStatus | None:
    if not (world.database and world.stored_ticket and (seen := world.database.activity)):
        return None
    fresh = DeletionStatus(
        observed_at=world.now,
        due_jobs=seen.due_jobs,
        waiting_jobs=seen.waiting_jobs,
        dead_letters=seen.dead_letters,
        estimated=seen.is_estimated,
        fences_begun=seen.fences_begun,
        unresolved_fences=seen.unresolved_fences,
        paused_tenants=seen.paused_tenants,
    )
    if not (earlier := world.status.deletion):
        return fresh
    age, begun = world.now - earlier.observed_at, seen.fences_begun - earlier.fences_begun
    if age < _SHORTEST_SAMPLE:
        return earlier
    # After a rest, nothing tells when in that time the work began.
    is_telling = begun == 0 or (begun > 0 and age < _LONGEST_RATE)
    rate = round(begun / age.total_seconds(), 1) if is_telling else None
    fresh = fresh.model_copy(update={"files_per_second": rate})
    is_same = fresh == earlier.model_copy(update={"observed_at": world.now})
    return earlier if is_same and age < _LONGEST_SAMPLE else fresh
