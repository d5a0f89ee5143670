"""Following a cutover until it is Ready, or only a person can help."""

import time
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
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.status import Blocker, Phase
from fence_db.markdown import printable

# Takes the last state that was read, and why it is stale if it is.
Display = Callable[[DeletionCutover, str], None]

# These often pass without anyone, as a database restarts or an image is pulled.
_MAY_PASS = (
    Reason.DATABASE_UNAVAILABLE, Reason.DATABASE_REFUSED, Reason.KUBERNETES_REFUSED,
    Reason.NODE_LOST, Reason.OLD_WORKER_RETURNING, Reason.POLICY_NOT_ENFORCED,
    Reason.PREFLIGHT_FAILED, Reason.WORKERS_NOT_READY,
)  # fmt: skip
_MAY_PASS_SECONDS = 60
# Long enough for the operator to see what was mended just before the watch began.
_OTHER_SECONDS = 5


class Patience:
    """Tells when a blocker has stood so long that only a person will clear it."""

    def __init__(self) -> None:
        self._since: dict[tuple[str, str], float] = {}

    def lost_with(self, blockers: list[Blocker], now: float) -> Blocker | None:
        standing = {(each.reason, each.object): each for each in blockers if not each.self_clearing}
        self._since = {key: self._since.get(key, now) for key in standing}
        for key, blocker in standing.items():
            allowed = _MAY_PASS_SECONDS if blocker.reason in _MAY_PASS else _OTHER_SECONDS
            if now - self._since[key] > allowed:
                return blocker
        return None


def until_ready(session: Session, name: str, timeout: float, *, quiet: bool) -> None:
    cutover, patience = session.cutover(name), Patience()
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
            known = cutover.status.blockers if cutover.is_current and not outage else []
            if blocker := patience.lost_with(known, time.monotonic()):
                raise Failure(f"{name} needs a person: {blocker.message} Run: {blocker.command}")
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
