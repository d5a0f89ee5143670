"""The checklist: each phase with what it has achieved, and what stands in the way."""

from collections.abc import Iterator
from datetime import datetime

from rich.console import Group, RenderableType
from rich.padding import Padding

from cutover_operator.cli.views import deletion
from cutover_operator.cli.views.output import grid, styled
from cutover_operator.cli.views.text import count, span
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.signoff import SignoffType
from cutover_operator.resources.status import Blocker, CutoverStatus, Phase, SignoffState
from fence_db.markdown import instant

STEPS: tuple[Phase, ...] = (
    Phase.AWAITING_APPROVAL,
    Phase.PREPARING,
    Phase.QUIESCING,
    Phase.VERIFYING,
    Phase.MIGRATING,
    Phase.STARTING,
    Phase.ACTIVE,
)
_APPROVALS = (SignoffType.RELEASE, SignoffType.SECURITY, SignoffType.HOST_STOPPED)


def holds(cutover: DeletionCutover, condition: str) -> bool:
    conditions = cutover.status.conditions
    return cutover.is_current and any(
        each.type == condition and each.status == "True" for each in conditions
    )


def render(cutover: DeletionCutover, now: datetime) -> RenderableType:
    status, metadata = cutover.status, cutover.metadata
    title = styled(f"{metadata.namespace}/{metadata.name}  ", "bold")
    title.append(styled(status.phase or "no status yet", f"bold {_colour(cutover)}"))
    title.append(styled(f"  attempt {status.attempt}", "not bold dim"))
    parts: list[RenderableType] = [title, "", grid(_steps(cutover, now))]
    if not cutover.is_current:
        doubt = "The operator has not yet read this spec. Does one watch this namespace?"
        parts += ["", styled(doubt, "yellow")]
    if status.gated_at:
        parts += ["", deletion.render(status, now)]
    parts += [part for line in voided(status) for part in ("", styled(line, "yellow"))]
    parts += blockers(status)
    return Group(*parts)


def blockers(status: CutoverStatus) -> Iterator[RenderableType]:
    yield from map(blocker, status.blockers)
    for warning in status.warnings:
        yield _blocker(warning, "Warning", "yellow")


def blocker(it: Blocker) -> RenderableType:
    return _blocker(it, "Waiting", "yellow") if it.self_clearing else _blocker(it, "Blocked", "red")


def voided(status: CutoverStatus) -> list[str]:
    """Why the latest approval of each kind does not count, while that still matters."""
    approvals = (each for each in status.signoffs if each.type in _APPROVALS)
    latest = {
        (each.type, each.subject): each for each in approvals if each.attempt == status.attempt
    }
    return [
        f"{each.subject or each.type} by {each.signer} does not count. {each.note}"
        for each in latest.values()
        if each.state is SignoffState.IGNORED and not status.gated_at
    ]


def changes(cutover: DeletionCutover) -> list[str]:
    """What `--watch` logs where it cannot redraw. Each line is printed when it first appears."""
    status = cutover.status
    phases = [
        f"{instant(each.at)}  {each.phase}"
        for each in status.timeline
        if each.attempt == status.attempt
    ]
    obstacles = [*status.blockers, *status.warnings]
    lines = [f"  {each.reason}: {each.message}  $ {each.command}" for each in obstacles]
    return [*phases, *voided(status), *lines]


def _colour(cutover: DeletionCutover) -> str:
    if holds(cutover, "Ready"):
        return "green"
    return "red" if holds(cutover, "Stalled") else "yellow"


def _steps(cutover: DeletionCutover, now: datetime) -> Iterator[list[RenderableType]]:
    status = cutover.status
    at = _position(status)
    for index, step in enumerate(STEPS):
        if index > at:
            yield [styled("·", "dim"), styled(step, "dim")]
            continue
        done = index < at or holds(cutover, "Ready")
        mark = styled("✓", "green") if done else styled("▸", _colour(cutover))
        name = status.phase if step is Phase.ACTIVE else step
        yield [
            mark,
            styled(name, "bold" if index == at else ""),
            styled(_time_in(step, status, now), "dim"),
            styled(_progress(step, status, done)),
        ]


def _position(status: CutoverStatus) -> int:
    if status.phase is Phase.PAUSED:
        return len(STEPS) - 1
    return next((index for index, step in enumerate(STEPS) if step is status.phase), 0)


def _time_in(step: Phase, status: CutoverStatus, now: datetime) -> str:
    timeline = [each for each in status.timeline if each.attempt == status.attempt]
    ends = [*(each.at for each in timeline[1:]), now]
    stays = [end - each.at for each, end in zip(timeline, ends, strict=False) if each.phase is step]
    if step is Phase.ACTIVE or not stays:
        return ""
    return span(sum(stay.total_seconds() for stay in stays))


def _progress(step: Phase, status: CutoverStatus, done: bool) -> str:
    match step:
        case Phase.AWAITING_APPROVAL:
            approvals = [
                f"{each.subject or each.type} by {each.signer}"
                for each in status.signoffs
                if each.type in _APPROVALS and each.state is not SignoffState.IGNORED
                if each.attempt == status.attempt
            ]
            return ", ".join(approvals) or "no sign-off yet"
        case Phase.PREPARING:
            database = "database prepared" if status.prepared else "preparing the database"
            return f"{database}, preflight passed" if status.preflight_passed else database
        case Phase.QUIESCING:
            proven = sum(pod.proof is not None for pod in status.pods)
            pods = f"{proven} of {count(len(status.pods), 'old pod')} proven stopped"
            return f"{pods}, replacements denied" if status.locked_at else pods
        case Phase.VERIFYING:
            return "no old worker left in the queue" if done else "reading the queue"
        case Phase.MIGRATING:
            return f"gate committed {instant(status.gated_at)}" if status.gated_at else ""
        case Phase.STARTING:
            workers = status.workers
            if not workers:
                return ""
            return f"{workers.ready} of {count(workers.desired, 'new worker')} ready"
        case _:
            return (
                f"deletion is paused ({status.paused})" if status.paused else "deletion is fenced"
            )


def _blocker(blocker: Blocker, label: str, colour: str) -> RenderableType:
    heading = styled(f"{label}  {blocker.reason}  {blocker.object}", f"bold {colour}")
    command = styled(f"$ {blocker.command}", "cyan")
    if blocker.role:
        command.append(styled(f"  # as {blocker.role}", "dim"))
    body = Group(styled(blocker.message), command)
    return Group("", heading, Padding(body, (0, 0, 0, 2), expand=False))
