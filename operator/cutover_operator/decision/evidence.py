"""The evidence report. All that it quotes is from the status, which only the operator can write."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime

from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.plan import Terms
from cutover_operator.resources.status import CutoverStatus, Proof, TrackedPod
from fence_db.facts import Report
from fence_db.markdown import code, instant, table

_PROOFS: dict[str | None, str] = {
    Proof.TERMINATED: "The kubelet reported every container terminated, and none could restart.",
    Proof.NEVER_SCHEDULED: "Deleted before it was given a node.",
    None: "**Not proven stopped.**",
}


_FACTS = {"attempt", "plan_digest", "plan", "signoffs", "pods", "locked_at", "gated_at", "timeline"}


def for_database(cutover: DeletionCutover, now: datetime) -> Report:
    facts = cutover.status.model_dump(mode="json", by_alias=True, exclude_none=True, include=_FACTS)
    markdown = render(cutover, now, is_stored=True)
    return Report(markdown, json.dumps(facts), cutover.spec.new_workers.image)


def render(cutover: DeletionCutover, now: datetime, *, is_stored: bool = False) -> str:
    """One that is stored leaves out what would soon be out of date."""
    status, metadata = cutover.status, cutover.metadata
    sections = {
        "Plan": _plan(status.plan.terms) if status.plan else "There is none yet.",
        "Sign-offs": _signoffs(status),
        "Old pods": _pods(status),
        "Timeline": table(
            ["Time", "Attempt", "Phase entered"],
            ([instant(each.at), str(each.attempt), each.phase] for each in status.timeline),
        ),
        "Open blockers and warnings": table(
            ["Reason", "Object", "Message"],
            (
                [each.reason, code(each.object), code(each.message)]
                for each in [*status.blockers, *status.warnings]
            ),
        ),
    }
    return "\n\n".join(
        [
            f"# Evidence report: {code(f'{metadata.namespace}/{metadata.name}')}",
            f"Made at {instant(now)} from the status of the DeletionCutover. Times are UTC. "
            "They come from several clocks: API server, nodes, operator and database."
            + " It was stored then, so its timeline ends there."
            * is_stored,
            _summary(cutover, is_stored),
            *(f"## {title}\n\n{body}" for title, body in sections.items()),
        ]
    )


def _summary(cutover: DeletionCutover, is_stored: bool) -> str:
    status = cutover.status
    # Such a report is stored only if the gate commits.
    with_gate = is_stored and not status.gated_at
    workers = status.workers
    proven = sum(pod.proof is not None for pod in status.pods)
    adopted = status.plan is not None and status.plan.already_migrated
    gate = "applied by the gate" if status.gated_at or with_gate else "not applied"
    facts = {
        "UID": code(cutover.metadata.uid),
        "Attempt": str(status.attempt),
        "Plan digest": code(status.plan_digest or "none"),
        "Old pods denied since": _when(status.locked_at),
        "Old pods proven stopped": f"{proven} of {len(status.pods)}",
        "Gate committed": "together with this report" if with_gate else _when(status.gated_at),
        "0104": "found already applied" if adopted else gate,
    }
    passing = {
        "Phase": status.phase or "none",
        "Status covers the latest spec": "yes" if cutover.is_current else "**no**",
        "New workers ready": f"{workers.ready} of {workers.desired}" if workers else "not started",
    }
    return table(["Fact", "Value"], (facts if is_stored else facts | passing).items())


def _plan(terms: Terms) -> str:
    facts: dict[str, Sequence[object]] = {
        "Database": [terms.database_identity],
        "Taken over from": [terms.takes_over_from] if terms.takes_over_from else [],
        "Volume claim": [terms.claim_name],
        "Other writers, declared never to delete": terms.other_writers,
        "External hosts": terms.external_hosts,
        "New image": [terms.new_image],
        "Sidecar images": terms.sidecar_images,
    }
    workloads = (
        [
            code(each),
            _list(each.images),
            code(each.pod_selector),
            _list(f"{name}={value}" for name, value in (each.allow_with_env or {}).items()),
        ]
        for each in terms.old_workloads
    )
    migrations = ([code(each.name), code(each.checksum)] for each in terms.migrations)
    return "\n\n".join(
        [
            table(["Term", "Value"], ([term, _list(value)] for term, value in facts.items())),
            "### Old workloads",
            table(["Workload", "Images", "Selector", "Admitted again with"], workloads),
            "### Migrations",
            table(["Migration", "Checksum"], migrations),
        ]
    )


def _signoffs(status: CutoverStatus) -> str:
    rows = (
        [
            instant(each.signed_at),
            f"{each.type} {code(each.subject or '')}".strip(),
            code(each.signer),
            str(each.attempt),
            "this plan" if each.plan_digest == status.plan_digest else code(each.plan_digest),
            f"{each.state} {code(each.note or '')}".strip(),
            code(each.reason or ""),
        ]
        for each in sorted(status.signoffs, key=lambda each: each.signed_at)
    )
    return table(["Time", "Sign-off", "Signer", "Attempt", "Digest", "State", "Reason"], rows)


def _pods(status: CutoverStatus) -> str:
    rows = (
        [
            *(code(cell or "") for cell in (pod.name, pod.uid, pod.workload, pod.node)),
            instant(pod.stopped_at) if pod.stopped_at else "",
            _proof(pod),
        ]
        for pod in status.pods
    )
    return table(["Pod", "UID", "Workload", "Node", "Stopped", "Proof"], rows)


def _proof(pod: TrackedPod) -> str:
    if pod.proof is Proof.SIGNED:
        return f"Not observed. Vouched for by {code(pod.signed_by)}."
    return _PROOFS.get(pod.proof) or code(pod.proof)


def _when(moment: datetime | None) -> str:
    return instant(moment) if moment else "not yet"


def _list(items: Iterable[object]) -> str:
    return ", ".join(map(code, items)) or "none"
