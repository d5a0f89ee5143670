"""Drafting a cutover from live workloads."""

from enum import StrEnum
from typing import Annotated

import typer

from cutover_operator.cli.options import (
    connect,
    object_name,
)

app = typer.Typer()

_OTHER_WORK = (
    "The old worker's process also runs the webhook, outbox and retention loops. "
    "Start it again after the gate, with deletion idle?"
)


class Manifest(StrEnum):
    YAML = "yaml"
    JSON = "json"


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
    hand_back: Annotated[
        bool | None,
        typer.Option(
            help="Start the old workloads again after the gate, with deletion idle. "
            "Default: ask, or no if there is no terminal."
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(parser=object_name, metavar="TEXT", help="Default: the claim's name."),
    ] = None,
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

    from cutover_operator.cli.views.output import confirmed, dump, note
    from cutover_operator.cluster import scaffold

    if hand_back is None:
        hand_back = confirmed(_OTHER_WORK, default=True)
    choices = scaffold.Choices(
        image, hosts or [], name, secret, storage_root, migration_secret, hand_back
    )
    with connect(ctx) as session:
        manifest, cautions = scaffold.draft(session.api, workloads, choices)
    dump(manifest, output)
    for caution in cautions:
        note(f"Check: {caution}")
