"""Running the controller."""

from typing import Annotated

import typer

from cutover_operator.cli.options import connect

app = typer.Typer()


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

    from cutover_operator.cluster.client import Kube
    from cutover_operator.controller.main import run

    is_in_cluster = "KUBERNETES_SERVICE_HOST" in os.environ and "kubeconfig" not in ctx.meta
    kube = Kube.in_cluster() if is_in_cluster else connect(ctx).kube
    run(kube, namespaces or [], two_people=not single_approver, port=port)
