"""`unlink-worker` and `fence-db`, run in a toolbox pod under the caller's name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

import typer

from cutover_operator import names
from cutover_operator.cli import signing
from cutover_operator.cli.options import Format
from cutover_operator.cli.session import Session
from cutover_operator.cli.views.output import confirmed, dump, note
from cutover_operator.cluster import reads, writes
from cutover_operator.cluster.remote import Result
from cutover_operator.cluster.toolbox import Needs, Run, at_desk, toolbox
from cutover_operator.errors import Failure
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.signoff import SignoffType
from fence_db.markdown import printable

AS_WORKER = Needs("write")
AS_MIGRATOR = Needs(None, migration_login=True)


@dataclass(frozen=True)
class Shell:
    run: Run
    output: Format

    def show(self, *command: str) -> None:
        """Exits as the command does, unless that succeeds."""
        _relay(self.run(list(command)), self.output)

    def preview_and_apply(self, command: list[str], question: str, yes: bool) -> None:
        if not yes:
            self.show(*command)
        if yes or (self.output is Format.TEXT and confirmed(question)):
            self.show(*command, "--yes")


@contextmanager
def shell(
    session: Session,
    name: str,
    timeout: float,
    output: Format = Format.TEXT,
    node: str | None = None,
    needs: Needs = AS_WORKER,
) -> Iterator[Shell]:
    with toolbox(session.api, _gated(session, name), needs, node, timeout, note) as run:
        yield Shell(run, output)


def about_holds(
    session: Session,
    name: str,
    command: list[str],
    output: Format,
    node: str | None,
    timeout: float,
    *,
    reads_volume: bool = False,
) -> None:
    """A command that a hold manager may run too."""
    if session.api.allows("create", "pods"):
        needs = Needs.for_holds(reads_volume=reads_volume)
        with shell(session, name, timeout, output, node, needs) as inside:
            inside.show(*command)
        return
    if not session.api.allows("handle-holds", "deletioncutovers", names.GROUP):
        raise Failure(
            f"{session.username} may neither handle-holds on deletioncutovers nor create pods. "
            "The chart's role hold-manager has the first right, and responder the second"
        )
    spec = signing.spec_for(session, _gated(session, name), SignoffType.HOLD_DESK, None)
    request = writes.sign(session.api, spec.model_copy(update={"reads_volume": reads_volume}))
    Shell(at_desk(session.api, request.name, spec.signer, timeout, note), output).show(*command)


def _gated(session: Session, name: str) -> DeletionCutover:
    """One that has yet to adopt a migrated database will do: holds cannot wait for its signers."""
    status = (cutover := session.cutover(name)).status
    if not (status.gated_at or (status.plan and status.plan.already_migrated)):
        raise Failure(f"{name} has not passed the gate, so nothing is fenced yet")
    return cutover


def require_not_running(session: Session, inside: Shell, worker: str) -> None:
    """On some volumes no kernel lock shows a worker to another pod. Kubernetes still does."""
    pod_name, _ = whereabouts(worker)
    for pod in reads.pods(session.api):
        if pod.name == pod_name and pod.running_since:
            listed = inside.run(["unlink-worker", "fences", "list", "--json", f"--worker={worker}"])
            fences = [] if listed.exit_code else json.loads(listed.stdout)["fences"]
            began = [datetime.fromisoformat(fence["started_at"]) for fence in fences]
            if not is_earlier_run(began, pod.running_since, pod.restarts):
                raise Failure(
                    f"that worker still runs in pod {pod.name}; delete the pod, then try again"
                )


def is_earlier_run(fences_began: list[datetime], running_since: datetime, restarts: int) -> bool:
    """Each start has its own id, so after a restart only the times tell which one runs."""
    return bool(restarts and fences_began) and max(fences_began) < running_since


def whereabouts(worker: str) -> tuple[str | None, str | None]:
    """The pod and the node in a new worker's id, `pod:node:volume:random`. Others have neither."""
    fields = worker.split(":")
    return (fields[0], fields[1]) if len(fields) == 4 else (None, None)


def _relay(result: Result, output: Format) -> None:
    if output is not Format.TEXT and result.stdout.strip():
        dump(json.loads(result.stdout), output)
    else:
        for line in result.stdout.splitlines():
            print(printable(line))
    if result.exit_code:
        raise typer.Exit(2 if result.exit_code == 2 else 1)
