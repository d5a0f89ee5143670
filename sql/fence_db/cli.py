"""`fence-db`. Commands import what they need, so that --help is quick."""

import sys
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from fence_db import terminal
from fence_db.errors import DatabaseError, Refused
from fence_db.terminal import By, Json, Reason, Restored

if TYPE_CHECKING:
    from fence_db.connection import Database

app = terminal.command_group("Migrate and inspect the database in DATABASE_URL, and place holds.")
hold = terminal.command_group("Place, release and list legal holds.")
app.add_typer(hold, name="hold")

Tenant = Annotated[str | None, typer.Option(help="Only this account login.")]
Tenants = Annotated[list[str] | None, typer.Option(help="Only this login. Repeat it for more.")]
Why = Annotated[str | None, typer.Option(help="Why, for the record.")]

_UNKNOWN_INVENTORY = {
    "MissingUrl": "missing_connection",
    "PermissionDenied": "permission_denied",
    "SchemaMissing": "schema_unavailable",
    "RowSecurity": "row_security_unverified",
}


def _database(application_name: str = "fence-db") -> "Database":
    from fence_db.connection import Database

    return Database.from_environment(application_name)


def _gated_database() -> "Database":
    from fence_db.observe import schema

    db = _database()
    if not schema.is_guarded(db):
        raise Refused("NotMigrated", "0104 is not applied yet, so old workers would not obey this")
    return db


def _tell_of_unmatched_holds(db: "Database") -> None:
    from fence_db.protocol import pauses

    if any(row.reason == "hold_unmatched" for row in pauses.paused_tenants(db)):
        print(
            "All deletion is paused, since no account has the login of a hold. Hold its account "
            "under the login that the database knows, if it has one. Then resume the tenant that "
            "`hold list` shows as hold_unmatched."
        )


def _write_audit(db: "Database") -> None:
    """The hold's change is committed by now, so nothing here may fail the command."""
    from fence_db.protocol import audit

    with suppress(DatabaseError):
        if audit.write_owed(db):
            return
    print("The audit table did not take its row yet. A worker will write it.", file=sys.stderr)


@app.command()
def create_schema() -> None:
    """Create the application's tables before 0104 in an empty database, for a trial."""
    from fence_db.install import application

    application.create_schema(_database())
    print("Created the schema before 0104.")


@app.command()
def rehearse(as_json: Json = False) -> None:
    """Try this login's part of a cutover, and roll it back. Exits 1 if anything would fail."""
    from fence_db.install import rehearsal

    found = rehearsal.rehearse(_database())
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

    cutover.prepare(_database(), None)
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
    db = _database()
    cutover.prepare(db, None)
    cutover.gate(db, None, stopped=())
    print("0104 is applied.")
    if count := inventory.fences(db).unresolved:
        print(f"Unresolved fences: {count}. See `unlink-worker fences list`.")
    if count := sum(not active.tenant_known for active in holds.active(db, None)):
        print(f"Holds that name no account, and protect nothing: {count}. See `hold list`.")
    _tell_of_unmatched_holds(db)


@app.command()
def inspect() -> None:
    """Print the count and age of unresolved fences as JSON. Exits 2 when they are unknown."""
    from fence_db.observe import inventory

    try:
        fences = inventory.fences(_database("boardreadyops-fence-inventory"))
    except DatabaseError as error:
        reason = _UNKNOWN_INVENTORY.get(error.reason, "observation_failed")
        terminal.print_json({"status": "unknown", "reason": reason})
        raise typer.Exit(2) from None
    terminal.print_json(
        {
            "status": "observed",
            "unresolvedCount": fences.unresolved,
            "oldestStartedAt": fences.oldest_started_at,
        }
    )


@app.command()
def status(as_json: Json = False) -> None:
    """Show the stage, the owning cutover, a pause, and any problem."""
    from fence_db.observe.state import observe

    facts = observe(_database())
    if as_json:
        # These are read only before the gate, and what is unknown is never zero.
        unread = ("workers", "lapsed_attempts", "unmatched_holds")
        is_read = facts.stage != "gated" and not facts.problems
        terminal.print_json(asdict(facts) | dict.fromkeys(() if is_read else unread))
        return
    owner = facts.ticket and facts.ticket.owner
    terminal.print_table(
        [{"stage": facts.stage, "gated_at": facts.gated_at, "paused": facts.paused, "owner": owner}]
    )
    if facts.outdated:
        print("This release has a later schema. Apply it with `fence-db prepare`.")
    for problem in facts.problems:
        print(f"{problem.reason}: {problem.message}")


@app.command()
def roles() -> None:
    """Print the least-privilege roles, as SQL for a DBA."""
    from fence_db.install import privileges

    print(privileges.roles_file(), end="")


@app.command()
def pause(by: By, tenant: Tenant = None, reason: Why = None) -> None:
    """Let no new fence begin until a resume."""
    from fence_db.protocol import pauses

    db = _gated_database()
    pauses.pause(db, None if tenant is None else pauses.require_tenant(db, tenant), by, reason)
    print("Paused. Batches that had begun will finish.")


@app.command()
def resume(by: By, tenant: Tenants = None, reason: Why = None, restored: Restored = False) -> None:
    """End the pause of all deletion, or of some tenants'. Holds still apply."""
    from fence_db.protocol import pauses, restores

    db = _gated_database()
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
    _tell_of_unmatched_holds(db)


@hold.command("place")
def place_hold(
    tenant: Annotated[str, typer.Argument(help="An account login.")],
    reason: Reason,
    by: By,
    as_json: Json = False,
) -> None:
    """Hold all of a tenant's files. Exits 0 only once the hold is in force."""
    from fence_db.protocol import holds

    try:
        db = _gated_database()
    except DatabaseError as error:
        raise Refused(error.reason, f"{error}. Nothing was placed, and nothing is paused") from None
    placed = holds.place(db, tenant, reason, by)
    if as_json:
        terminal.print_json({"id": placed, "active": True})
    else:
        print(f"Hold {placed} is in force.")
        _tell_of_unmatched_holds(db)
    _write_audit(db)


@hold.command("release")
def release_hold(hold_id: Annotated[str, typer.Argument(metavar="ID")], by: By) -> None:
    """Release a hold. The jobs that it kept are due within 30 minutes."""
    from fence_db.protocol import holds

    db = _gated_database()
    holds.release(db, hold_id, by)
    print("Released.")
    _write_audit(db)


@hold.command("list")
def list_holds(tenant: Tenant = None, as_json: Json = False) -> None:
    """List active holds, and the tenants whose deletion is paused."""
    from fence_db.protocol import holds, pauses

    db = _gated_database()
    name = None if tenant is None else pauses.require_tenant(db, tenant)
    active = [row._asdict() for row in holds.active(db, name)]
    paused = [row._asdict() for row in pauses.paused_tenants(db) if name in (None, row.tenant)]
    if as_json:
        terminal.print_json({"holds": active, "paused_tenants": paused})
        return
    if active:
        terminal.print_table(active)
    else:
        print("No hold is active.")
    if paused:
        print("\nDeletion is paused for:")
        terminal.print_table(paused)


def main() -> None:
    terminal.run(app)
