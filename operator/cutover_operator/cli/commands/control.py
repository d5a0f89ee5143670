"""Pausing, resuming and aborting."""

from typing import Annotated, Literal

import typer

from cutover_operator.cli.options import Name, Tenant, Timeout, Why, connect
from fence_db.terminal import Restored

app = typer.Typer()


@app.command()
def pause(
    ctx: typer.Context, name: Name, reason: Why, tenant: Tenant = None, timeout: Timeout = 120
) -> None:
    """Pause deletion. Fences and metrics stay."""
    _drive(ctx, name, "pause", reason, tenant, timeout)


@app.command()
def resume(
    ctx: typer.Context,
    name: Name,
    reason: Why,
    tenant: Tenant = None,
    restored: Restored = False,
    timeout: Timeout = 120,
) -> None:
    """Resume deletion."""
    _drive(ctx, name, "resume", reason, tenant, timeout, restored)


@app.command()
def abort(ctx: typer.Context, name: Name, reason: Why, timeout: Timeout = 120) -> None:
    """Give up before the gate, and restore the old workers."""
    _drive(ctx, name, "abort", reason, None, timeout)


@app.command()
def failover(
    ctx: typer.Context,
    name: Name,
    what: Annotated[Literal["lossless", "pauses"], typer.Argument(metavar="WHAT")],
    reason: Why,
    timeout: Timeout = 120,
) -> None:
    """Declare what a failover of the database means.

    WHAT is lossless, so that deletion goes on, or pauses, which is the default.
    """
    from cutover_operator.cli import incidents

    with (
        connect(ctx) as session,
        incidents.shell(session, name, timeout, needs=incidents.AS_MIGRATOR) as shell,
    ):
        shell.show("fence-db", "failover", what, f"--by={session.username}", f"--reason={reason}")


def _drive(
    ctx: typer.Context,
    name: str,
    verb: str,
    reason: str,
    tenant: str | None,
    timeout: float,
    restored: bool = False,
) -> None:
    from cutover_operator.cli import signing
    from cutover_operator.resources.signoff import SignoffType

    with connect(ctx) as session:
        if tenant is None:
            signing.command(session, name, SignoffType[verb.upper()], reason, timeout, restored)
        else:
            from cutover_operator.cli import incidents

            flags = [f"--tenant={tenant}", f"--by={session.username}", f"--reason={reason}"]
            with incidents.shell(session, name, timeout, needs=incidents.AS_MIGRATOR) as shell:
                shell.show("fence-db", verb, *flags)
