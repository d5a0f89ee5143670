"""Following a cutover until it is Ready."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from rich.console import Group
from rich.live import Live

from cutover_operator.cli.session import Session
from cutover_operator.cli.views import status as status_view
from cutover_operator.cli.views.output import console, note, show, styled
from cutover_operator.cluster.client import KubeError
from cutover_operator.errors import Failure
from cutover_operator.polling import polls
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.status import Phase
from fence_db.markdown import printable

# Takes the last state that was read, and why it is stale if it is.
Display = Callable[[DeletionCutover, str], None]


def until_ready(session: Session, name: str, timeout: float, *, quiet: bool) -> None:
    cutover = session.cutover(name)
    with _live() if console().is_terminal and not quiet else _log(quiet) as display:
        for _ in polls(timeout):
            try:
                cutover, outage = session.cutover(name), ""
            except KubeError as error:
                if 0 < error.status < 500 and error.status != 429:
                    raise
                outage = f"Not current: {error}"
            display(cutover, outage)
            if status_view.holds(cutover, "Ready"):
                return
            if cutover.status.phase in (Phase.ABORTED, Phase.PAUSED):
                raise Failure(f"{name} is {cutover.status.phase}")
    raise Failure(f"timed out: {name} is {cutover.status.phase or 'without a status'}, not Ready")


@contextmanager
def _live() -> Iterator[Display]:
    with Live(console=console(), auto_refresh=False) as live:

        def redraw(cutover: DeletionCutover, outage: str) -> None:
            view = status_view.render(cutover, datetime.now(UTC))
            live.update(Group(view, styled(outage, "red")) if outage else view, refresh=True)

        yield redraw


@contextmanager
def _log(quiet: bool) -> Iterator[Display]:
    shown: list[str] = []

    def append(cutover: DeletionCutover, outage: str) -> None:
        lines = [*status_view.changes(cutover), outage]
        for line in lines:
            if line and line not in shown:
                note(line) if quiet else print(printable(line), flush=True)
        shown[:] = lines
        if not quiet and status_view.holds(cutover, "Ready"):
            print()
            show(status_view.render(cutover, datetime.now(UTC)))

    yield append
