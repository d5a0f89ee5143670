"""`unlink-worker jobs`, run in a toolbox pod."""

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
from fence_db.terminal import Only, Word

app = typer.Typer(help="List the jobs that wait, and end their wait.", no_args_is_help=True)

_CAUSE = typer.Option(parser=not_blank, metavar="CAUSE", help="A cause, from `jobs list`.")


@app.command("list")
def list_jobs(
    ctx: typer.Context,
    name: Name,
    cause: Annotated[str | None, _CAUSE] = None,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Count the jobs that wait or were given up, by cause. With --cause, show the oldest."""
    from cutover_operator.cli import incidents

    with connect(ctx) as session, incidents.shell(session, name, timeout, output, node) as shell:
        shell.show("unlink-worker", "jobs", "list", *output.flags, *given(cause=cause))


def _by_cause(
    ctx: typer.Context,
    name: Name,
    cause: Annotated[str, _CAUSE],
    reason: Why,
    only: Only = None,
    yes: Yes = False,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    _decide(ctx, name, [f"--cause={cause}"], reason, only, yes, output, node, timeout)


app.command("retry", help="Make jobs due now. Holds and all checks still apply.")(_by_cause)
app.command("dismiss", help="Give waiting jobs up, and keep their files.")(_by_cause)


@app.command()
def confirm_missing(
    ctx: typer.Context,
    name: Name,
    reason: Why,
    only: Only = None,
    yes: Yes = False,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """Vouch that the files of `file_missing` jobs went earlier."""
    _decide(ctx, name, [], reason, only, yes, output, node, timeout)


@app.command()
def vouch(
    ctx: typer.Context,
    name: Name,
    word: Word,
    reason: Why,
    yes: Yes = False,
    output: Output = Format.TEXT,
    node: Node = None,
    timeout: Timeout = 120,
) -> None:
    """End the doubt that a restore has cast on all files."""
    _decide(ctx, name, [word], reason, None, yes, output, node, timeout)


def _decide(
    ctx: typer.Context,
    name: str,
    flags: list[str],
    reason: str,
    only: list[str] | None,
    yes: bool,
    output: Format,
    node: str | None,
    timeout: float,
) -> None:
    from cutover_operator.cli import incidents

    command = ["unlink-worker", "jobs", str(ctx.info_name), *flags, *output.flags]
    command += [f"--reason={reason}", *(f"--job={job}" for job in only or [])]
    with connect(ctx) as session, incidents.shell(session, name, timeout, output, node) as shell:
        shell.preview_and_apply([*command, f"--by={session.username}"], "Change them?", yes)
