"""Following a cutover, and reporting on it."""

from enum import StrEnum
from typing import Annotated

import typer

from cutover_operator.cli.options import (
    Name,
    Timeout,
    connect,
)

app = typer.Typer()


class StatusFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    MARKDOWN = "markdown"


@app.command()
def status(
    ctx: typer.Context,
    name: Name,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Follow it until it is Ready, or needs a person.")
    ] = False,
    timeout: Timeout = 0,
    output: Annotated[
        StatusFormat, typer.Option("--output", "-o", help="markdown is the evidence report.")
    ] = StatusFormat.TEXT,
) -> None:
    """Show the checklist and the blockers, or the evidence report."""
    from datetime import UTC, datetime

    from cutover_operator.cli.views import status as status_view
    from cutover_operator.cli.views.output import dump, show
    from cutover_operator.decision import evidence

    with connect(ctx) as session:
        if watch:
            from cutover_operator.cli.watch import until_ready

            until_ready(session, name, timeout, quiet=output is not StatusFormat.TEXT)
        if output is StatusFormat.MARKDOWN:
            print(evidence.render(session.cutover(name), datetime.now(UTC)))
        elif output is not StatusFormat.TEXT:
            session.cutover(name)
            # As it is stored, with any field that this release does not know.
            dump(session.api.find("DeletionCutover", name), output)
        elif not watch:
            show(status_view.render(session.cutover(name), datetime.now(UTC)))
