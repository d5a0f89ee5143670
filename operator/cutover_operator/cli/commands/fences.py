"""`unlink-worker fences`, run in a toolbox pod."""

from typing import Annotated

import typer

from cutover_operator.cli.options import (
    Format,
    Name,
    Node,
    Output,
    Timeout,
    Why,
    Yes,
    connect,
    given,
    not_blank,
)

app = typer.Typer(help="List unresolved fences, and settle them.", no_args_is_help=True)

_WORKER = typer.Option(parser=not_blank, metavar="ID", help="A worker id, from `fences list`.")


@app.command("list")
def list_fences(
    ctx: typer.Context,
    name: Name,
    worker: Annotated[str | None, _WORKER] = None,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Show unresolved fences, with the evidence on each."""
    from cutover_operator.cli import incidents

    node = node or incidents.whereabouts(worker or "")[1]
    with connect(ctx) as session, incidents.shell(session, name, timeout, output, node) as shell:
        shell.show("unlink-worker", "fences", "list", *output.flags, *given(worker=worker))


@app.command()
def settle(
    ctx: typer.Context,
    name: Name,
    worker: Annotated[str, _WORKER],
    reason: Why,
    stopped: Annotated[
        bool, typer.Option("--stopped", help="Vouch that it is stopped, if its node cannot tell.")
    ] = False,
    yes: Yes = False,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Settle a stopped worker's fences from evidence, after a preview."""
    from cutover_operator.cli import incidents

    # On the owner's node, whose kernel can tell whether that process still lives.
    node = node or incidents.whereabouts(worker)[1]
    with connect(ctx) as session, incidents.shell(session, name, timeout, output, node) as shell:
        incidents.require_not_running(session, shell, worker)
        command = ["unlink-worker", "fences", "settle", f"--worker={worker}", *output.flags]
        command += [f"--by={session.username}", f"--reason={reason}", *["--stopped"] * stopped]
        shell.preview_and_apply(command, "Settle them as shown?", yes)
