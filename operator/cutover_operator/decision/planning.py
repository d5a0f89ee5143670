"""The plan that approvers sign, and the read-only checks on it."""

from cutover_operator import names, templates
from cutover_operator.decision import matching
from cutover_operator.decision.step import Step
from cutover_operator.decision.world import Pod
from cutover_operator.models.plan import Impact, Migration, Plan, PlannedWorkload, Terms
from cutover_operator.models.spec import OldWorkload
from cutover_operator.models.status import Blocker

_HOW_STOPPED = {
    "DaemonSet": "It gets a node selector that no node meets, and its pods are deleted.",
    "CronJob": "It is suspended, and its running pods are deleted.",
    "Job": "It is suspended, and its running pods are deleted.",
    "Pod": "It is deleted. An abort cannot bring a bare pod back.",
}
# Labels that tell a workload's pods, or its releases, apart.
_VOLATILE = ("hash", "version", "chart", "pod-name", "index", "generation", "uid", "job-name")


def old_workloads(step: Step) -> tuple[list[PlannedWorkload], list[str]]:
    """The spec's workloads as the cluster has them, and those that it does not have."""
    earlier = step.status.plan.terms.old_workloads if step.status.plan and step.begun else []
    remembered = {str(workload): workload for workload in earlier}
    planned, missing = [], []
    for ref in sorted(step.spec.old_workers.workloads, key=str):
        # Once an attempt has begun a workload may go, as a bare pod must, and stay in the plan.
        if source := step.world.workloads.get(str(ref)) or remembered.get(str(ref)):
            planned.append(
                PlannedWorkload(
                    **dict(ref), selector=list(source.selector), images=list(source.images)
                )
            )
        elif not step.database_is_gated:
            missing.append(str(ref))
    return planned, missing


def draft(step: Step, workloads: list[PlannedWorkload]) -> None:
    """Computes the plan and its digest afresh."""
    database, spec = step.world.database, step.spec
    assert database
    pod = templates.pod_template(step.world.cutover)["spec"]
    containers = [*pod["containers"][1:], *pod.get("initContainers", ())]
    terms = Terms(
        old_workloads=workloads,
        external_hosts=sorted(spec.old_workers.external_hosts),
        claim_name=spec.storage.claim_name,
        other_writers=sorted(spec.storage.other_writers, key=str),
        new_image=spec.new_workers.image,
        sidecar_images=sorted({str(container.get("image")) for container in containers}),
        database_identity=database.identity,
        migrations=[
            Migration(name=n, checksum=c) for n, c in sorted(step.world.migrations.items())
        ],
    )
    earlier = step.status.plan
    # The record of what was stopped should not shrink to nothing as the pods go.
    keep = earlier and earlier.terms == terms and step.status.locked_at
    plan = Plan(
        terms=terms,
        impacts=earlier.impacts if earlier and keep else [_impact(step, w) for w in workloads],
        queue_workers=earlier.queue_workers if earlier else [],
        lapsed_attempts=database.lapsed_attempts,
        already_migrated=database.has_0104,
    )
    step.record(plan=plan, plan_digest=terms.digest())


def conflicts_with_new_workers(step: Step, workloads: list[PlannedWorkload]) -> list[Blocker]:
    template = templates.pod_template(step.world.cutover)
    labels, pod = template["metadata"]["labels"], template["spec"]
    images = {
        container.get("image")
        for container in (*pod["containers"], *pod.get("initContainers", ()))
        if container["name"] == names.WORKER_CONTAINER or container.get("volumeMounts")
    }
    return [
        step.say.old_image_as_new(str(workload), image)
        for workload in workloads
        for image in workload.images
        if image in images
    ] + [
        step.say.selector_too_wide(str(workload), "the new workers")
        for workload in workloads
        if matching.selects(workload.selector, labels)
    ]


def costly_to_stop(step: Step, workloads: list[PlannedWorkload]) -> list[Blocker]:
    found = filter(None, (step.world.workloads.get(str(workload)) for workload in workloads))
    return [step.say.workload_loses_claims(each.ref) for each in found if each.loses_claims]


def bystanders(step: Step, workloads: list[PlannedWorkload]) -> list[Blocker]:
    """Other workloads' pods that an old selector would catch."""
    found = {}
    for pod in step.world.pods:
        workload = matching.old_workload_of(pod, workloads)
        if workload and not pod.proof and _is_foreign(step, pod, workload, workloads):
            victim = pod.owners[-1] if pod.owners else f"Pod/{pod.name}"
            found[str(workload)] = step.say.selector_too_wide(str(workload), victim)
    return list(found.values())


def undeclared_writers(step: Step, workloads: list[PlannedWorkload]) -> list[Blocker]:
    storage = step.spec.storage
    tracked = {pod.uid for pod in step.status.pods}
    return [
        step.say.undeclared_writer(
            pod.name, pod.owners[-1] if pod.owners else f"Pod/{pod.name}", storage.claim_name
        )
        for pod in step.world.pods
        if pod.writes(storage.claim_name)
        and not (pod.proof or pod.uid in tracked or _is_ours(step, pod))
        and not matching.old_workload_of(pod, workloads)
        and not any(matching.owns(writer, pod) for writer in storage.other_writers)
    ]


def place_workers(step: Step) -> None:
    """A ReadWriteOnce volume is on one node, so workers join whoever else keeps it there."""
    storage, current = step.spec.storage, step.status.colocate_with
    if not step.world.single_node_claim:
        step.record(colocate_with=None)
        return
    peers = [
        {key: value for key, value in pod.labels.items() if not key.endswith(_VOLATILE)}
        for pod in volume_holders(step)
        if any(matching.owns(writer, pod) for writer in storage.other_writers)
        and not any(owner.startswith("Job/") for owner in pod.owners)
    ]
    # A change rolls the workers, so it waits until the present choice is plainly wrong.
    if current and storage.other_writers and (not peers or current in peers):
        return
    step.record(colocate_with=next(filter(None, peers), {names.CUTOVER_LABEL: step.name}))


def volume_holders(step: Step) -> list[Pod]:
    claim = step.spec.storage.claim_name
    return [pod for pod in step.world.pods if claim in pod.claims and pod.node and not pod.proof]


def _is_ours(step: Step, pod: Pod) -> bool:
    return names.ROLE_LABEL in pod.labels and pod.labels.get(names.CUTOVER_LABEL) == step.name


def _is_foreign(step: Step, pod: Pod, by: PlannedWorkload, old: list[PlannedWorkload]) -> bool:
    if any(matching.owns(workload, pod) for workload in old):
        return False
    if any(matching.owns(writer, pod) for writer in step.spec.storage.other_writers):
        return True
    started_by_hand = by.kind == "CronJob" and len(pod.owners) == 1 and "Job/" in pod.owners[0]
    return bool(pod.owners) and by.kind in matching.BUILT_IN and not started_by_hand


def _impact(step: Step, workload: PlannedWorkload) -> Impact:
    found = step.world.workloads.get(str(workload))
    pods = [p for p in step.world.pods if not p.proof and matching.old_workload_of(p, [workload])]
    return Impact(
        workload=str(workload),
        replicas=found.replicas if found and workload.kind not in _HOW_STOPPED else None,
        pods=len(pods),
        effect=f"{_HOW_STOPPED.get(workload.kind, 'It is scaled to zero.')} {_outage(workload)}",
        managers=list(found.managers) if found else [],
    )


def _outage(workload: OldWorkload) -> str:
    if not workload.allow_with_env:
        return "All else that its pods do stops too, and they are denied for good."
    return (
        "All else that its pods do stops too. After the gate you can start them again with "
        f"{', '.join(sorted(workload.allow_with_env))} set as in allowWithEnv."
    )
