"""Brings the status up to date with what was seen, before any stage looks at it."""

from cutover_operator.decision import planning, proofs, queue, signoffs
from cutover_operator.decision.world import World
from cutover_operator.resources.status import Phase, WorkersStatus


def before_gate(world: World) -> World:
    status = world.status
    workloads = planning.old_workloads(world)
    if world.sees_its_database and not planning.missing_workloads(world):
        plan = planning.draft(world, workloads)
        world = world.noting({"plan": plan, "plan_digest": plan.terms.digest(), "gated_at": None})
    world = world.noting(
        {
            "signoffs": signoffs.reviewed(world, after_gate=False),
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
    found = world.workers
    workers = None
    if found:
        workers = WorkersStatus(desired=found.desired, ready=found.ready, updated=found.updated)
    return world.noting(
        {
            "signoffs": signoffs.reviewed(world, after_gate=True),
            "colocate_with": planning.placement(world),
            "workers": workers,
        }
    )
