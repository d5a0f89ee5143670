"""The plan that approvers sign, and the read-only checks on it."""

from collections.abc import Sequence

from cutover_operator import names
from cutover_operator.cluster import kinds, templates
from cutover_operator.cluster.views import Budget, Pod
from cutover_operator.decision import matching
from cutover_operator.decision.world import World
from cutover_operator.resources.plan import Impact, Migration, Plan, PlannedWorkload, Terms
from cutover_operator.resources.spec import OldWorkload
from cutover_operator.resources.status import Blocker

# Labels that tell a workload's pods, or its releases, apart.
_VOLATILE = ("hash", "version", "chart", "pod-name", "index", "generation", "uid", "job-name")


def old_workloads(world: World) -> list[PlannedWorkload]:
    """Those of the spec, as the cluster has them."""
    # Once an attempt has begun a workload may go, as a bare pod must, and stay in the plan.
    remembered = {str(each): each for each in world.old_workloads if world.has_begun}
    planned = []
    for ref in sorted(world.spec.old_workers.workloads, key=str):
        if found := world.workloads.get(str(ref)):
            workload = PlannedWorkload(
                **dict(ref),
                selector=list(found.selector),
                only_writers=bool(found.selector and found.writes(world.claim)) or None,
                images=list(found.images),
                hand_back=_hands_back(ref),
            )
            planned.append(workload)
        elif earlier := remembered.get(str(ref)):
            planned.append(earlier.model_copy(update=dict(ref, hand_back=_hands_back(ref))))
    return planned


def missing_workloads(world: World) -> list[str]:
    """A cutover that adopts a migrated database needs none."""
    found = {*world.workloads, *(str(each) for each in world.old_workloads if world.has_begun)}
    named = sorted(map(str, world.spec.old_workers.workloads))
    return [] if world.database_is_gated else [ref for ref in named if ref not in found]


def draft(world: World, workloads: list[PlannedWorkload]) -> Plan:
    database, spec, earlier = world.database, world.spec, world.status.plan
    assert database
    terms = Terms(
        old_workloads=workloads,
        external_hosts=sorted(spec.old_workers.external_hosts),
        claim_name=world.claim,
        other_writers=sorted(spec.storage.other_writers, key=str),
        new_image=spec.new_workers.image,
        sidecar_images=templates.outline(world.cutover).sidecar_images,
        database_identity=database.identity,
        takes_over_from=spec.database.take_over_from,
        migrations=[Migration(name=n, checksum=c) for n, c in sorted(world.migrations.items())],
    )
    # The record of what was stopped should not shrink to nothing as the pods go.
    keep = earlier and earlier.terms == terms and world.status.locked_at
    return Plan(
        terms=terms,
        impacts=earlier.impacts if earlier and keep else [_impact(world, w) for w in workloads],
        queue_workers=earlier.queue_workers if earlier else [],
        checks=earlier.checks if earlier else [],
        lapsed_attempts=database.lapsed_attempts,
        already_migrated=database.has_0104,
    )


def differs_from_spec(world: World) -> bool:
    wanted = {str(each): each.allow_with_env for each in world.spec.old_workers.workloads}
    approved = {str(each): each.allow_with_env for each in world.old_workloads}
    return any(
        approved[ref] != env if ref in approved else ref in world.workloads
        for ref, env in wanted.items()
    )


def conflicts_with_new_workers(world: World) -> list[Blocker]:
    new = templates.outline(world.cutover)
    return [
        world.say.old_image_as_new(str(workload), image)
        for workload in world.old_workloads
        for image in workload.images
        if image in new.images_with_a_volume
    ] + [
        world.say.selector_too_wide(str(workload), "the new workers")
        for workload in world.old_workloads
        if matching.selects(workload.selector, new.labels)
    ]


def costly_to_stop(world: World) -> list[Blocker]:
    found = filter(None, (world.workloads.get(str(each)) for each in world.old_workloads))
    return [world.say.workload_loses_claims(each.ref) for each in found if each.loses_claims]


def bystanders(world: World) -> list[Blocker]:
    """So that the lock denies nothing but what the plan lists, whether it has pods now or not."""
    old = world.old_workloads
    victims = {
        str(workload): other.ref
        for other in world.neighbours
        if other.ref not in map(str, old) and (other.wants_pods or not other.replicas)
        for workload in old
        if matching.reaches(workload, other, world.claim)
    }
    for pod in world.pods:
        workload = matching.old_workload_of(pod, old, world.claim)
        if workload and not pod.proof and is_bystander(world, pod, workload, old):
            victims[str(workload)] = owner_of(world, pod)
    return [world.say.selector_too_wide(workload, victim) for workload, victim in victims.items()]


def is_bystander(
    world: World, pod: Pod, matched_by: PlannedWorkload, old: Sequence[PlannedWorkload]
) -> bool:
    """A pod that an old workload's selector matches, but that is another workload's."""
    if any(matching.owns(workload, pod) for workload in old):
        return False
    if is_declared(world, pod):
        return True
    is_run_by_hand = kinds.of(matched_by).is_occasional and owner_of(world, pod).startswith("Job/")
    return bool(pod.owners) and matched_by.kind in kinds.BUILT_IN and not is_run_by_hand


def undeclared_writers(world: World) -> list[Blocker]:
    """Their pods, and those that have none just now but will."""
    old, claim = {str(workload) for workload in world.old_workloads}, world.claim
    accounted = {pod.uid for pod in world.status.pods if pod.proof or pod.workload in old}
    owners = {
        f"Pod/{pod.name}": owner_of(world, pod)
        for pod in world.pods
        if is_undeclared_writer(world, pod)
        and not (pod.proof or pod.uid in accounted)
        and not matching.old_workload_of(pod, world.old_workloads, claim)
    }
    known = {*old, *owners.values(), *map(str, world.spec.storage.other_writers)}
    owners |= {
        other.ref: other.ref
        for other in world.neighbours
        if other.wants_pods and other.writes(claim) and other.ref not in known
        if not any(matching.reaches(workload, other, claim) for workload in world.old_workloads)
    }
    return [world.say.undeclared_writer(ref, owner, claim) for ref, owner in owners.items()]


def is_undeclared_writer(world: World, pod: Pod) -> bool:
    is_ours = names.ROLE_LABEL in pod.labels and pod.labels.get(names.CUTOVER_LABEL) == world.name
    return pod.writes(world.claim) and not (is_ours or is_declared(world, pod))


def owner_of(world: World, pod: Pod) -> str:
    """What must be stopped for the pod to stay away. An orphan's name still suggests its parent."""
    if pod.owners and any(other.ref == pod.owners[0] for other in world.neighbours):
        return pod.owners[0]
    return pod.owners[-1] if pod.owners else f"Pod/{pod.name}"


def placement(world: World) -> dict[str, str] | None:
    """A ReadWriteOnce volume is on one node, so workers join whoever else keeps it there."""
    if not world.single_node_claim:
        return None
    current, workers = world.status.colocate_with, new_workers(world)
    admitted = world.old_workloads if world.status.gated_at else ()
    peers = [
        {key: value for key, value in pod.labels.items() if not key.endswith(_VOLATILE)}
        for pod in _volume_holders(world)
        if is_declared(world, pod) or matching.is_handed_back(pod, admitted, world.claim)
        if not any(owner.startswith("Job/") for owner in pod.owners)
    ]
    # A change replaces the workers, so it waits until the present choice keeps one from running.
    are_placed = workers and not any(pod.is_unschedulable for pod in workers)
    if current and (current in peers or (are_placed and not peers)):
        return current
    return next(filter(None, peers), {names.CUTOVER_LABEL: world.name})


def budget_is_due(world: World, budgets: Sequence[Budget]) -> bool:
    """Whether ours must be made or removed.

    On one node a budget would stall each drain, since no replacement can start elsewhere. And
    Kubernetes evicts no pod that has two.
    """
    labels = templates.outline(world.cutover).labels
    others = (each.selector for each in budgets if not each.is_ours)
    is_covered = any(not selector or matching.selects(selector, labels) for selector in others)
    is_wanted = not (world.single_node_claim or is_covered)
    return is_wanted != any(each.is_ours for each in budgets)


def volume_node(world: World) -> str | None:
    """Where a ReadWriteOnce volume is attached now. None if any node can mount it."""
    holders = _volume_holders(world) if world.single_node_claim else []
    return holders[0].node if holders else None


def new_workers(world: World) -> list[Pod]:
    labels = names.pod_labels(world.name, "worker").items()
    return [p for p in world.pods if labels <= p.labels.items() and p.is_staying]


def is_declared(world: World, pod: Pod) -> bool:
    return any(matching.owns(writer, pod) for writer in world.spec.storage.other_writers)


def _volume_holders(world: World) -> list[Pod]:
    return [pod for pod in world.pods if world.claim in pod.claims and pod.node and not pod.proof]


def _impact(world: World, workload: PlannedWorkload) -> Impact:
    found, stop = world.workloads.get(str(workload)), kinds.of(workload).stop
    live = (pod for pod in world.pods if not pod.proof)
    return Impact(
        workload=str(workload),
        replicas=found.replicas if found and stop is kinds.Stop.SCALE else None,
        pods=sum(bool(matching.old_workload_of(pod, [workload], world.claim)) for pod in live),
        effect=f"{stop.value} {_outage(workload)}",
        managers=list(found.managers) if found else [],
    )


def _hands_back(workload: OldWorkload) -> bool | None:
    """Never false, which would change the digest of a plan that hands nothing back."""
    return bool(workload.allow_with_env and kinds.of(workload).takes_env) or None


def _outage(workload: PlannedWorkload) -> str:
    if workload.hand_back:
        return "All else that its pods do stops too, until it is started again after the gate."
    if not workload.allow_with_env:
        return "All else that its pods do stops too, and they are denied for good."
    return (
        "All else that its pods do stops too. After the gate you can start them again with "
        f"{', '.join(sorted(workload.allow_with_env))} set as in allowWithEnv."
    )
