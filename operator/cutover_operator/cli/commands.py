"""The commands that make, approve and drive a cutover."""

from enum import StrEnum
from typing import Annotated

import typer

from cutover_operator.cli.options import Format, Name, Output, Timeout, Why, Yes, connect, not_blank

app = typer.Typer()

Tenant = Annotated[
    str | None,
    typer.Option(parser=not_blank, metavar="LOGIN", help="Only this tenant. Uses a toolbox pod."),
]


class Approval(StrEnum):
    RELEASE = "release"
    SECURITY = "security"
    HOST_STOPPED = "host-stopped"
    POD_STOPPED = "pod-stopped"


class Manifest(StrEnum):
    YAML = "yaml"
    JSON = "json"


class StatusFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    MARKDOWN = "markdown"


@app.command()
def init(
    ctx: typer.Context,
    workloads: Annotated[
        list[str], typer.Argument(metavar="KIND/NAME...", help="What runs the old worker.")
    ],
    image: Annotated[str, typer.Option(help="The deletion-cutover image, for the new workers.")],
    hosts: Annotated[
        list[str] | None,
        typer.Option("--external-host", help="An old worker outside the cluster. Repeatable."),
    ] = None,
    no_hosts: Annotated[
        bool, typer.Option("--no-external-hosts", help="State that there is none.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="Default: the claim's name.")] = None,
    secret: Annotated[
        str | None,
        typer.Option(metavar="NAME[:KEY]", help="Default: where DATABASE_URL comes from."),
    ] = None,
    migration_secret: Annotated[
        str | None,
        typer.Option(metavar="NAME[:KEY]", help="The migrator's URL, if it has its own login."),
    ] = None,
    storage_root: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Default: the old worker's ARTIFACT_STORAGE_ROOT."),
    ] = None,
    output: Annotated[Manifest, typer.Option("--output", "-o")] = Manifest.YAML,
) -> None:
    """Print a DeletionCutover for live workloads. Changes nothing."""
    if bool(hosts) == no_hosts:
        raise typer.BadParameter("give either --external-host or --no-external-hosts")

    from cutover_operator.cli import scaffold
    from cutover_operator.cli.output import dump, note

    choices = scaffold.Choices(image, hosts or [], name, secret, storage_root, migration_secret)
    with connect(ctx) as session:
        manifest, cautions = scaffold.draft(session, workloads, choices)
    dump(manifest, output)
    for caution in cautions:
        note(f"Check: {caution}")


@app.command()
def plan(ctx: typer.Context, name: Name, output: Output = Format.TEXT) -> None:
    """Show what approvers are asked to sign."""
    from cutover_operator.cli import plan_view, signing, status_view
    from cutover_operator.cli.output import dump, show

    with connect(ctx) as session:
        cutover, current = signing.current_plan(session, name)
    if output is Format.TEXT:
        for view in (plan_view.render(cutover, current), *status_view.blockers(cutover.status)):
            show(view)
    else:
        dump({"digest": cutover.status.plan_digest} | current.to_json(), output)


@app.command()
def sign(
    ctx: typer.Context,
    name: Name,
    what: Annotated[Approval, typer.Argument(metavar="WHAT", case_sensitive=False)],
    host: Annotated[str | None, typer.Option(help="For host-stopped.")] = None,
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
    if digest == "":
        raise typer.BadParameter("must not be blank", param_hint="--digest")

    from cutover_operator.cli import signing
    from cutover_operator.models.signoff import SignoffType

    with connect(ctx) as session:
        signing.approve(
            session,
            name,
            SignoffType[what.name],
            host=host and host.removeprefix("Host/"),
            pod_name=pod and pod.rpartition("/")[2],
            digest=digest,
            reason=reason,
            yes=yes,
            timeout=timeout,
        )


@app.command()
def status(
    ctx: typer.Context,
    name: Name,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Follow it until Ready.")] = False,
    timeout: Timeout = 0,
    output: Annotated[
        StatusFormat, typer.Option("--output", "-o", help="markdown is the evidence report.")
    ] = StatusFormat.TEXT,
) -> None:
    """Show the checklist and the blockers, or the evidence report."""
    from datetime import UTC, datetime

    from cutover_operator.cli import report, status_view
    from cutover_operator.cli.output import dump, show

    with connect(ctx) as session:
        if watch:
            from cutover_operator.cli.watch import until_ready

            until_ready(session, name, timeout, quiet=output is not StatusFormat.TEXT)
        if output is StatusFormat.MARKDOWN:
            print(report.render(session.cutover(name), datetime.now(UTC)))
        elif output is not StatusFormat.TEXT:
            dump(session.cutover_json(name), output)
        elif not watch:
            show(status_view.render(session.cutover(name), datetime.now(UTC)))


@app.command()
def pause(
    ctx: typer.Context, name: Name, reason: Why, tenant: Tenant = None, timeout: Timeout = 120
) -> None:
    """Pause deletion. Fences and metrics stay."""
    _drive(ctx, name, "pause", reason, tenant, timeout)


@app.command()
def resume(
    ctx: typer.Context, name: Name, reason: Why, tenant: Tenant = None, timeout: Timeout = 120
) -> None:
    """Resume deletion."""
    _drive(ctx, name, "resume", reason, tenant, timeout)


@app.command()
def abort(ctx: typer.Context, name: Name, reason: Why, timeout: Timeout = 120) -> None:
    """Give up before the gate, and restore the old workers."""
    _drive(ctx, name, "abort", reason, None, timeout)


def _drive(
    ctx: typer.Context, name: str, verb: str, reason: str, tenant: str | None, timeout: float
) -> None:
    from cutover_operator.cli import signing
    from cutover_operator.models.signoff import SignoffType

    with connect(ctx) as session:
        if tenant is None:
            signing.command(session, name, SignoffType[verb.upper()], reason, timeout)
        else:
            from cutover_operator.cli import incidents

            flags = [f"--tenant={tenant}", f"--by={session.username}", f"--reason={reason}"]
            incidents.fence_db(session, name, [verb, *flags], timeout)


@app.command()
def operator(
    ctx: typer.Context,
    namespaces: Annotated[
        list[str] | None,
        typer.Option("--namespace", "-n", help="A namespace to watch. Repeat it for more."),
    ] = None,
    everywhere: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Watch them all.")
    ] = False,
    single_approver: Annotated[
        bool, typer.Option("--single-approver", help="Let one person sign Release and Security.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For metrics and probes.")] = 8080,
) -> None:
    """Run the controller. The chart does this for you."""
    if bool(namespaces) == everywhere:
        raise typer.BadParameter("give either --namespace or --all-namespaces")

    import os

    from kubernetes import config
    from kubernetes.client.api_client import ApiClient

    from cutover_operator.controller.main import run

    if "KUBERNETES_SERVICE_HOST" in os.environ and "kubeconfig" not in ctx.meta:
        config.load_incluster_config()
        client = ApiClient()
    else:
        client = connect(ctx).client
    run(client, namespaces or [], two_people=not single_approver, port=port)
