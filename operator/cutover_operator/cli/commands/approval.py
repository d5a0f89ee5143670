"""Reading a plan, and signing it."""

from enum import StrEnum
from typing import Annotated

import typer

from cutover_operator.cli.options import (
    Format,
    Name,
    Output,
    Timeout,
    Yes,
    connect,
)
from cutover_operator.errors import Failure

app = typer.Typer()


class Approval(StrEnum):
    RELEASE = "release"
    SECURITY = "security"
    HOST_STOPPED = "host-stopped"
    POD_STOPPED = "pod-stopped"


@app.command()
def plan(ctx: typer.Context, name: Name, output: Output = Format.TEXT) -> None:
    """Show what approvers are asked to sign. Exits 1 on a blocker that no sign-off clears."""
    from cutover_operator.cli import signing
    from cutover_operator.cli.views import plan as plan_view
    from cutover_operator.cli.views import status as status_view
    from cutover_operator.cli.views.output import dump, show

    with connect(ctx) as session:
        cutover, current = signing.current_plan(session, name)
    if output is Format.TEXT:
        for view in (plan_view.render(cutover, current), *status_view.blockers(cutover.status)):
            show(view)
    else:
        dump({"digest": cutover.status.plan_digest} | current.to_json(), output)
    if standing := signing.beyond(cutover.status):
        raise Failure(f"no sign-off will clear this: {' '.join(b.message for b in standing)}")


@app.command()
def sign(
    ctx: typer.Context,
    name: Name,
    what: Annotated[Approval, typer.Argument(metavar="WHAT", case_sensitive=False)],
    host: Annotated[str | None, typer.Option(help="For host-stopped.")] = None,
    workers: Annotated[
        list[str] | None,
        typer.Option(
            "--worker", metavar="ID", help="For host-stopped: its id in the queue. Repeatable."
        ),
    ] = None,
    pod: Annotated[str | None, typer.Option(help="For pod-stopped.")] = None,
    digest: Annotated[str | None, typer.Option(help="Sign only the plan with this digest.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why, or how you know.")] = None,
    yes: Yes = False,
    timeout: Timeout = 60,
) -> None:
    """Approve the plan, or vouch for a stop.

    WHAT is release, security, host-stopped or pod-stopped.
    """
    for flag, value, owner in (("--host", host, "host-stopped"), ("--pod", pod, "pod-stopped")):
        if bool(value) != (what == owner):
            raise typer.BadParameter(f"{owner} needs {flag}, and nothing else takes it")
    if workers and not host:
        raise typer.BadParameter("only host-stopped takes --worker")
    if digest == "":
        raise typer.BadParameter("must not be blank", param_hint="--digest")

    from cutover_operator.cli import signing
    from cutover_operator.resources.signoff import SignoffType

    with connect(ctx) as session:
        signing.approve(
            session,
            name,
            SignoffType[what.name],
            host=host and host.removeprefix("Host/"),
            workers=workers,
            pod_name=pod and pod.rpartition("/")[2],
            digest=digest,
            reason=reason,
            yes=yes,
            timeout=timeout,
        )
