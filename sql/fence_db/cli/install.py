"""The commands that change the schema, or get ready to."""

from dataclasses import asdict
from typing import Annotated

import typer

from fence_db import terminal
from fence_db.cli.shared import database, tell_of_unmatched_holds
from fence_db.terminal import Json

app = typer.Typer()


@app.command()
def create_schema() -> None:
    """Create the application's tables before 0104 in an empty database, for a trial."""
    from fence_db.install import application

    application.create_schema(database())
    print("Created the schema before 0104.")


@app.command()
def rehearse(as_json: Json = False) -> None:
    """Try this login's part of a cutover, and roll it back. Exits 1 if anything would fail."""
    from fence_db.install import rehearsal

    found = rehearsal.rehearse(database())
    if as_json:
        terminal.print_json({"ok": not found.failures} | asdict(found))
    else:
        lines = [f"{problem.reason}: {problem.message}" for problem in found.failures]
        lines = lines or ["Nothing that was tried would fail."]
        print("\n".join(lines + [f"Not tried: {what}." for what in found.skipped]))
    raise typer.Exit(1 if found.failures else 0)


@app.command()
def prepare() -> None:
    """Do the slow part of migrate, while old workers run. After 0104: upgrade and repair."""
    from fence_db.install import cutover

    cutover.prepare(database(), None)
    print("Prepared.")


@app.command()
def migrate(
    old_workers_stopped: Annotated[
        bool, typer.Option("--old-workers-stopped", help="Every old worker's process has exited.")
    ] = False,
) -> None:
    """Prepare, then apply 0104. Refuses while a lease is live."""
    from fence_db.install import cutover
    from fence_db.observe import inventory
    from fence_db.protocol import holds

    if not old_workers_stopped:
        raise typer.BadParameter("stop every old worker, then pass --old-workers-stopped")
    db = database()
    cutover.prepare(db, None)
    cutover.gate(db, None, stopped=())
    print("0104 is applied.")
    if count := inventory.fences(db).unresolved:
        print(f"Unresolved fences: {count}. See `unlink-worker fences list`.")
    if count := sum(not active.tenant_known for active in holds.active(db, None)):
        print(f"Holds that name no account, and protect nothing: {count}. See `hold list`.")
    tell_of_unmatched_holds(db)


@app.command()
def roles() -> None:
    """Print the least-privilege roles, as SQL for a DBA."""
    from fence_db.install import privileges

    print(privileges.roles_file(), end="")
