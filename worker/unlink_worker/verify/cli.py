"""The command. It imports what it needs, so that --help is quick."""

from dataclasses import asdict
from typing import Annotated

import typer

from fence_db import terminal
from fence_db.errors import DatabaseError
from fence_db.terminal import Json
from unlink_worker.errors import WorkerError

app = typer.Typer()


@app.command()
def verify(
    tenant: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print this account login's certificate.")
    ] = None,
    digests: Annotated[
        bool, typer.Option("--digests", help="Also read each file, and check its SHA-256.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Compare the database with the volume, and exit 1 on a difference. Only reads."""
    from unlink_worker import environment
    from unlink_worker.verify import report, views

    try:
        db, root = environment.database(), environment.storage()
        result = report.make(db, root, tenant, digests=digests)
    except (DatabaseError, WorkerError) as error:
        if as_json:
            failure = {"reason": error.reason, "message": str(error)}
            terminal.print_json({"ok": False, "error": failure})
        raise
    if as_json:
        terminal.print_json(asdict(result))
    else:
        print(views.markdown(result))
    raise typer.Exit(0 if result.ok else 1)
