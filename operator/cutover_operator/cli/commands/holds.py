"""`fence-db hold`, run in a toolbox pod."""

from typing import Annotated

import typer

from cutover_operator.cli.options import (
    Format,
    Name,
    Node,
    Output,
    Tenant,
    Timeout,
    Why,
    connect,
    given,
    not_blank,
)

app = typer.Typer(
    help="Place, list and release legal holds, and show their history.", no_args_is_help=True
)


@app.command()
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
    arguments = ["place", f"--reason={reason}", *output.flags]
    _run(ctx, name, arguments, tenant, output, node, timeout)


@app.command("list")
def list_holds(
    ctx: typer.Context,
    name: Name,
    tenant: Tenant = None,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Show the holds in force."""
    _run(ctx, name, ["list", *output.flags, *given(tenant=tenant)], None, output, node, timeout)


@app.command()
def history(
    ctx: typer.Context,
    name: Name,
    tenant: Tenant = None,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Show the holds that were placed, refused and released."""
    _run(ctx, name, ["history", *output.flags, *given(tenant=tenant)], None, output, node, timeout)


@app.command()
def release(
    ctx: typer.Context,
    name: Name,
    hold_id: Annotated[str, typer.Argument(metavar="ID", help="From `hold list`.")],
    reason: Annotated[
        str | None, typer.Option(parser=not_blank, metavar="TEXT", help="Why, for the record.")
    ] = None,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Release a hold, so that its tenant's files can be deleted."""
    _run(ctx, name, ["release", *given(reason=reason)], hold_id, Format.TEXT, node, timeout)


def _run(
    ctx: typer.Context,
    name: str,
    arguments: list[str],
    subject: str | None,
    output: Format,
    node: str | None,
    timeout: float,
) -> None:
    """A command with a `subject` changes it, in the caller's name."""
    from cutover_operator.cli import incidents

    with connect(ctx) as session:
        signed = [] if subject is None else [f"--by={session.username}", "--", subject]
        command = ["fence-db", "hold", *arguments, *signed]
        incidents.about_holds(session, name, command, output, node, timeout)
