"""What is due whichever stage the cutover is at: finalizers, the lock's seal, and tidying."""

from cutover_operator import names
from cutover_operator.decision import abort, hand_back, matching, planning, preflight, proofs
from cutover_operator.decision.actions import (
    Action,
    DeletePod,
    DeletePreflight,
    KeepPod,
    Release,
    ReleasePod,
    SetBudget,
    SetFinalizer,
    WriteLock,
)
from cutover_operator.decision.after_gate import has_passed
from cutover_operator.decision.world import World


def first(world: World) -> list[Action]:
    """Before a stage's actions, so that an old pod has our finalizer before anything deletes it.

    The finalizer keeps a pod's object, through a force delete too, until its kubelet reports.
    """
    is_needed = world.has_begun or bool(proofs.kept(world))
    actions: list[Action] = [SetFinalizer(is_needed)] if is_needed != _has_finalizer(world) else []
    if abort.is_asked(world):
        return actions
    if world.has_begun:
        pods = proofs.not_yet_deleted(world)
        actions += [KeepPod(p.name, p.uid) for p in pods if world.finalizer not in p.finalizers]
    elif world.status.attempt > 1:
        actions += abort.leftovers(world)
    return actions


def before_gate(world: World) -> list[Action]:
    """A pod is released once its proof is stored."""
    wanted = {pod.uid for pod in proofs.unproven(world)}
    pods = [p for p in proofs.kept(world) if p.uid not in wanted or not _is_awaited(world, p.uid)]
    chores: list[Action] = [ReleasePod(pod.name, pod.uid) for pod in pods]
    if (job := world.preflight) and not preflight.is_wanted(world, job.revision):
        chores.append(DeletePreflight(job.uid))
    return chores


def after_gate(world: World) -> list[Action]:
    chores = [*_seal(world), *hand_back.actions(world), *_release_all(world), *_budget(world)]
    if _has_finalizer(world) and not proofs.kept(world):
        chores.append(SetFinalizer(False))
    chores += [DeletePod(pod.name, pod.uid) for pod in proofs.returned(world) if not pod.deadline]
    return [*chores, DeletePreflight(world.preflight.uid)] if world.preflight else chores


def let_go(world: World) -> list[Action]:
    """The lock stays and nothing is scaled up: deleting a cutover never starts an old worker."""
    return [*_release_all(world), *([SetFinalizer(False)] if _has_finalizer(world) else [])]


def last_wishes(world: World) -> list[Action]:
    """Each is worth one try. Neither may keep a namespace from being deleted."""
    if has_passed(world):
        return _seal(world)
    return [Release(world.stored_ticket)] if world.stored_ticket else []


def _is_awaited(world: World, uid: str) -> bool:
    """Between attempts only a pod that is already deleted keeps its finalizer."""
    return world.has_begun or any(pod.uid == uid and pod.deadline for pod in world.pods)


def _seal(world: World) -> list[Action]:
    lock = matching.lock_for(world, gated=True)
    return [WriteLock(lock)] if lock != world.lock else []


def _budget(world: World) -> list[Action]:
    budgets = world.budgets
    if budgets is None or not planning.budget_is_due(world, budgets):
        return []
    return [SetBudget(not any(each.is_ours for each in budgets))]


def _release_all(world: World) -> list[Action]:
    return [ReleasePod(pod.name, pod.uid) for pod in proofs.kept(world)]


def _has_finalizer(world: World) -> bool:
    return names.CLEANUP_FINALIZER in world.cutover.metadata.finalizers
