"""`unlink-worker` and `fence-db`, run in a toolbox pod under the caller's name."""

import json
from collections.abc import Callable

import typer

from cutover_operator.cli.errors import Failure
from cutover_operator.cli.options import Format
from cutover_operator.cli.output import confirmed, dump, note
from cutover_operator.cli.remote import Result
from cutover_operator.cli.session import Session
from cutover_operator.cli.text import printable
from cutover_operator.cli.toolbox import live_workers, toolbox
from cutover_operator.models.base import Json
from cutover_operator.models.cutover import DeletionCutover


def fence_db(
    session: Session,
    name: str,
    arguments: list[str],
    timeout: float,
    output: Format = Format.TEXT,
    node: str | None = None,
) -> None:
    with toolbox(session, _gated(session, name), timeout, node=node, migration_login=True) as run:
        _relay(run(["fence-db", *arguments]), output)


def list_fences(
    session: Session,
    name: str,
    worker: str | None,
    *,
    node: str | None,
    output: Format,
    timeout: float,
) -> None:
    command = ["unlink-worker", "fences", "list", *output.flags]
    if worker:
        command.append(f"--worker={worker}")
        node = node or whereabouts(worker)[1]
    with toolbox(session, _gated(session, name), timeout, node=node) as run:
        _relay(run(command), output)


def settle_fences(
    session: Session,
    name: str,
    worker: str,
    reason: str,
    *,
    stopped: bool,
    yes: bool,
    node: str | None,
    output: Format,
    timeout: float,
) -> None:
    """On the owner's node, whose kernel can tell whether that process still lives."""
    cutover = _gated(session, name)
    pod_name, owners_node = whereabouts(worker)
    if any(is_first_run(pod, pod_name) for pod in live_workers(session, cutover)):
        raise Failure(f"that worker still runs in pod {pod_name}; delete the pod, then try again")
    command = ["unlink-worker", "fences", "settle", f"--worker={worker}", *output.flags]
    command += [f"--by={session.username}", f"--reason={reason}", *["--stopped"] * stopped]
    with toolbox(session, cutover, timeout, node=node or owners_node) as run:
        _preview_and_apply(run, command, "Settle them as shown?", yes, output)


def list_jobs(
    session: Session,
    name: str,
    cause: str | None,
    *,
    node: str | None,
    output: Format,
    timeout: float,
) -> None:
    command = ["unlink-worker", "jobs", "list", *output.flags]
    with toolbox(session, _gated(session, name), timeout, node=node) as run:
        _relay(run([*command, f"--cause={cause}"] if cause else command), output)


def decide_jobs(
    session: Session,
    name: str,
    arguments: list[str],
    reason: str,
    *,
    yes: bool,
    node: str | None,
    output: Format,
    timeout: float,
) -> None:
    command = ["unlink-worker", "jobs", *arguments, *output.flags]
    command += [f"--by={session.username}", f"--reason={reason}"]
    with toolbox(session, _gated(session, name), timeout, node=node) as run:
        _preview_and_apply(run, command, "Change them?", yes, output)


def _preview_and_apply(
    run: Callable[[list[str]], Result], command: list[str], question: str, yes: bool, output: Format
) -> None:
    if not yes:
        _relay(run(command), output)
    if yes or (output is Format.TEXT and confirmed(question)):
        _relay(run([*command, "--yes"]), output)


def whereabouts(worker: str) -> tuple[str | None, str | None]:
    """The pod and the node in a new worker's id, `pod:node:volume:random`. Others have neither."""
    fields = worker.split(":")
    return (fields[0], fields[1]) if len(fields) == 4 else (None, None)


def is_first_run(pod: Json, name: str | None) -> bool:
    """Each start has its own id, so after a restart the pod's name no longer tells which runs."""
    restarts = (container["restartCount"] for container in pod["status"]["containerStatuses"])
    return pod["metadata"]["name"] == name and not any(restarts)


def _gated(session: Session, name: str) -> DeletionCutover:
    cutover = session.cutover(name)
    if cutover.status.gated_at is None:
        raise Failure(f"{name} has not passed the gate, so nothing is fenced yet")
    return cutover


def _relay(result: Result, output: Format) -> None:
    if output is not Format.TEXT and result.stdout.strip():
        dump(json.loads(result.stdout), output)
    else:
        for line in result.stdout.splitlines():
            print(printable(line))
    for line in result.stderr.splitlines():
        note(line)
    if result.exit_code:
        raise typer.Exit(2 if result.exit_code == 2 else 1)
