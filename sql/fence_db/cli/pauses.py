"""`fence-db pause` and `resume`."""

from typing import Annotated

import typer

from fence_db.cli.shared import Tenant, Why, gated_database, tell_of_unmatched_holds
from fence_db.terminal import By, Restored

app = typer.Typer()

Tenants = Annotated[list[str] | None, typer.Option(help="Only this login. Repeat it for more.")]


@app.command()
def pause(by: By, tenant: Tenant = None, reason: Why = None) -> None:
    """Let no new fence begin until a resume."""
    from fence_db.protocol import pauses

    db = gated_database()
    pauses.pause(db, None if tenant is None else pauses.require_tenant(db, tenant), by, reason)
    print("Paused. Batches that had begun will finish.")


@app.command()
def resume(by: By, tenant: Tenants = None, reason: Why = None, restored: Restored = False) -> None:
    """End the pause of all deletion, or of some tenants'. Holds still apply."""
    from fence_db.protocol import pauses, restores

    db = gated_database()
    for name in [pauses.require_tenant(db, login) for login in tenant] if tenant else [None]:
        pauses.lift(db, name, by, reason, restored=restored)
    pauses.wake(db, "deletion_paused")
    print("Resumed.")
    if restored and (doubts := restores.partial_count(db)):
        print("Tables may be of different times, so every file waits as partial_restore.")
        print(
            "If all of them, ours too, came from one dump, copy or pg_upgrade, and the application "
            "wrote nothing until it had ended, run `unlink-worker jobs vouch restored-whole`."
            if doubts == 1
            else "This restore does not mend an earlier one; see the runbook."
        )
    if count := len({row.tenant for row in pauses.paused_tenants(db)}):
        print(f"Tenants that stay paused: {count}. See `fence-db hold list`.")
    tell_of_unmatched_holds(db)
