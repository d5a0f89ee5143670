"""The plan, as approvers see it."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from cutover_operator.cli.views.output import grid, styled
from cutover_operator.cli.views.text import count
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.plan import Plan, PlannedWorkload


def render(cutover: DeletionCutover, plan: Plan) -> RenderableType:
    terms, metadata = plan.terms, cutover.metadata
    migrations = [f"{each.checksum[:12]}  {each.name}" for each in terms.migrations]
    adoption = ["0104 is already applied, and will be adopted"] if plan.already_migrated else []
    takeover = [f"taken over from {terms.takes_over_from}"] if terms.takes_over_from else []
    signed = {
        "Stop": [line for workload in terms.old_workloads for line in _workload(workload)],
        "External hosts": [
            f"{host}  (a person stops it, and signs)" for host in terms.external_hosts
        ],
        "Volume": [f"PersistentVolumeClaim/{terms.claim_name}"],
        "Other writers": [
            f"{writer}  (keeps running; declared never to delete)" for writer in terms.other_writers
        ],
        "Database": [terms.database_identity, *adoption, *takeover],
        "Migrations": migrations,
        "Start": [terms.new_image, *(f"beside {image}" for image in terms.sidecar_images)],
    }
    signed |= {name: [str(value)] for name, value in (terms.model_extra or {}).items()}
    observed = {
        "Checks": [f"{c.name}: {c.state}. {c.message}".strip() for c in plan.checks],
        "Impact": list(_impacts(plan)),
        "Seen in queue": [
            f"{worker.id}  ({worker.runs_on or 'not matched to a pod or a host'})"
            for worker in plan.queue_workers
        ],
        "Lapsed leases": [count(plan.lapsed_attempts, "job")] if plan.lapsed_attempts else [],
    }
    title = f"Plan for {metadata.namespace}/{metadata.name}, attempt {cutover.status.attempt}"
    return Group(
        styled(title, "bold"),
        styled(f"Digest {terms.digest()}"),
        "",
        styled("What a sign-off agrees to", "bold"),
        _facts(signed),
        "",
        styled("What the operator sees now", "bold"),
        _facts(observed),
    )


def _facts(facts: dict[str, list[str]]) -> RenderableType:
    return grid(
        (styled(f"  {label:14}", "cyan"), Group(*map(styled, lines or ["none"])))
        for label, lines in facts.items()
    )


def _workload(workload: PlannedWorkload) -> Iterator[str]:
    yield f"{workload}  ({', '.join(workload.images)})"
    if workload.selector:
        which = " that can write the volume" if workload.only_writers else ""
        yield f"  pods with {workload.pod_selector}{which} are denied from then on"
    yield from (f"  {name}: {value}" for name, value in (workload.model_extra or {}).items())
    if workload.allow_with_env:
        env = ", ".join(f'{name}="{value}"' for name, value in workload.allow_with_env.items())
        verb = "started" if workload.hand_back else "admitted"
        yield f"  after the gate, {verb} again with {env}"


def _impacts(plan: Plan) -> Iterator[str]:
    for impact in plan.impacts:
        yield f"{impact.workload}, {count(impact.pods, 'pod')}: {impact.effect}"
        for manager in impact.managers:
            yield f"  {manager.name}: {manager.effect}"
