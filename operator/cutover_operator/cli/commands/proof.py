"""`unlink-worker verify` and `fence-db evidence`, run in a toolbox pod."""

from typing import Annotated

import typer

from cutover_operator.cli.options import Format, Name, Node, Output, Tenant, Timeout, connect, given

app = typer.Typer()


@app.command()
def verify(
    ctx: typer.Context,
    name: Name,
    tenant: Tenant = None,
    digests: Annotated[bool, typer.Option("--digests", help="Read the files too.")] = False,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Compare the database with the volume. With --tenant, print that tenant's certificate."""
    from cutover_operator.cli import incidents

    command = ["unlink-worker", "verify", *given(tenant=tenant), *output.flags]
    command += ["--digests"] * digests
    with connect(ctx) as session:
        incidents.about_holds(session, name, command, output, node, timeout, reads_volume=True)


@app.command()
def evidence(
    ctx: typer.Context,
    name: Name,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Print the report of every cutover of this database, as the database keeps it."""
    from cutover_operator.cli import incidents

    command = ["fence-db", "evidence", *output.flags]
    with connect(ctx) as session:
        incidents.about_holds(session, name, command, output, node, timeout)
