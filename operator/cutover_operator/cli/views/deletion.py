"""How deletion goes after the gate, and how long other work was down."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from rich.console import RenderableType

from cutover_operator.cli.views.output import grid, styled
from cutover_operator.cli.views.text import count, span
from cutover_operator.resources.status import CutoverStatus, DeletionStatus

# A live operator renews the counts well within this.
_STALE = timedelta(minutes=10)


def render(status: CutoverStatus, now: datetime) -> RenderableType:
    rows = [*_counts(status.deletion, now), *_outages(status)]
    return grid((styled(label, "cyan"), styled(text)) for label, text in rows)


def _counts(seen: DeletionStatus | None, now: datetime) -> Iterator[tuple[str, str]]:
    if not seen:
        yield "Queue", "unknown"
        return
    about = "about " * seen.estimated
    yield "Queue", f"{about}{seen.due_jobs} due, {about}{seen.waiting_jobs} waiting"
    yield "Rate", _rate(seen)
    troubles = (
        count(seen.unresolved_fences, "unresolved fence"),
        count(seen.paused_tenants, "paused tenant"),
        count(seen.dead_letters, "dead letter"),
    )
    yield "Open", ", ".join(troubles)
    age = now - seen.observed_at
    doubt = "does the operator run?" if age > _STALE else "a change shows within 15 s"
    yield "As of", f"{span(age.total_seconds())} ago; {doubt}"


def _rate(seen: DeletionStatus) -> str:
    if (rate := seen.files_per_second) is None:
        return "not measured yet"
    left = f", about {span(seen.due_jobs / rate)} left" if rate and seen.due_jobs else ""
    return f"{rate:g} files a second{left}"


def _outages(status: CutoverStatus) -> Iterator[tuple[str, str]]:
    for workload in status.stopped_workloads:
        if workload.ready_at and status.locked_at:
            down = span((workload.ready_at - status.locked_at).total_seconds())
            yield "Handed back", f"{workload}, with deletion idle, {down} after it was locked"
