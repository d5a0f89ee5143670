"""The commands for fences and holds. Each runs in a toolbox pod."""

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
    not_blank,
)

fences = typer.Typer(help="List unresolved fences, and settle them.", no_args_is_help=True)
hold = typer.Typer(help="Place, list and release legal holds.", no_args_is_help=True)

_WORKER = typer.Option(parser=not_blank, metavar="ID", help="A worker id, from `fences list`.")


@fences.command("list")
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

    with connect(ctx) as session:
        incidents.list_fences(session, name, worker, node=node, output=output, timeout=timeout)


@fences.command()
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

    with connect(ctx) as session:
        incidents.settle_fences(
            session,
            name,
            worker,
            reason,
            stopped=stopped,
            yes=yes,
            node=node,
            output=output,
            timeout=timeout,
        )


@hold.command()
def place(
    ctx: typer.Context,
    name: Name,
    tenant: Annotated[str, typer.Argument(metavar="TENANT", help="An account login.")],
    reason: Why,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Place a hold. Exit status 0 means that it is in force."""
    from cutover_operator.cli import incidents

    with connect(ctx) as session:
        flags = [f"--reason={reason}", f"--by={session.username}", *output.flags]
        arguments = ["hold", "place", *flags, "--", tenant]
        incidents.fence_db(session, name, arguments, timeout, output, node)


@hold.command("list")
def list_holds(
    ctx: typer.Context,
    name: Name,
    tenant: Annotated[str | None, typer.Option(metavar="LOGIN", help="Only this one's.")] = None,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Show the holds in force."""
    from cutover_operator.cli import incidents

    arguments = ["hold", "list", *output.flags, *([f"--tenant={tenant}"] if tenant else [])]
    with connect(ctx) as session:
        incidents.fence_db(session, name, arguments, timeout, output, node)


@hold.command()
def release(
    ctx: typer.Context,
    name: Name,
    hold_id: Annotated[str, typer.Argument(metavar="ID", help="From `hold list`.")],
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Release a hold, so that its tenant's files can be deleted."""
    from cutover_operator.cli import incidents

    with connect(ctx) as session:
        arguments = ["hold", "release", f"--by={session.username}", "--", hold_id]
        incidents.fence_db(session, name, arguments, timeout, node=node)
