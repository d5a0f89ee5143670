"""`fence-db hold`."""

import sys
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from fence_db import terminal
from fence_db.cli.shared import Tenant, gated_database, tell_of_unmatched_holds
from fence_db.errors import DatabaseError, Refused
from fence_db.markdown import printable
from fence_db.terminal import By, Json, OptionalReason, Reason

if TYPE_CHECKING:
    from fence_db.connection import Database

app = terminal.command_group("Place, release and list legal holds, and show their history.")


@app.command("place")
def place_hold(
    tenant: Annotated[str, typer.Argument(help="An account login.")],
    reason: Reason,
    by: By,
    as_json: Json = False,
) -> None:
    """Hold all of a tenant's files. Exits 0 only once the hold is in force."""
    from fence_db.protocol import holds

    try:
        db = gated_database()
    except DatabaseError as error:
        raise Refused(error.reason, f"{error}. Nothing was placed, and nothing is paused") from None
    placed = holds.place(db, tenant, reason, by)
    if as_json:
        terminal.print_json({"id": placed, "active": True})
    else:
        print(f"Hold {placed} is in force.")
        tell_of_unmatched_holds(db)
    _write_audit(db)


@app.command("release")
def release_hold(
    hold_id: Annotated[str, typer.Argument(metavar="ID")], by: By, reason: OptionalReason = None
) -> None:
    """Release a hold. The jobs that it kept are due 25 minutes later."""
    from fence_db.protocol import holds

    db = gated_database()
    tenant, is_still_held = holds.release(db, hold_id, by, reason)
    print(printable(f"Released the hold on {tenant}."))
    print(
        "Another hold keeps its files."
        if is_still_held
        else "It has no other hold. Its queued files may be erased from 25 minutes on."
    )
    _write_audit(db)


@app.command("list")
def list_holds(tenant: Tenant = None, as_json: Json = False) -> None:
    """List active holds, and the tenants whose deletion is paused."""
    from fence_db.protocol import holds, pauses

    db = gated_database()
    name = None if tenant is None else pauses.require_tenant(db, tenant)
    active = [row._asdict() for row in holds.active(db, name)]
    requests = {(who, "requested"): request for who, request in pauses.last_requests(db).items()}
    paused = [
        row._asdict() | requests.get(row, pauses.Request())._asdict()
        for row in pauses.paused_tenants(db)
        if name in (None, row.tenant)
    ]
    if as_json:
        terminal.print_json({"holds": active, "paused_tenants": paused})
        return
    if active:
        terminal.print_table(active)
    else:
        print("No hold is active.")
    if paused:
        print("\nDeletion is paused for:")
        terminal.print_table([{k: v or "unknown" for k, v in row.items()} for row in paused])


@app.command()
def history(tenant: Tenant = None, as_json: Json = False) -> None:
    """List the holds that were placed, refused and released, with who, when and why."""
    from fence_db.observe import hold_history
    from fence_db.protocol import pauses

    db = gated_database()
    since = hold_history.complete_since(db)
    name = None if tenant is None else pauses.require_tenant_with_a_past(db, tenant)
    events = hold_history.events(db, name)
    if as_json:
        terminal.print_json({"complete_since": since, "events": list(map(asdict, events))})
        return
    prefixes = {"seen": "", "stated": "stated ", "noticed": "before "}
    terminal.print_table(
        [
            {
                "when": prefixes[event.timing] + terminal.spell(event.at),
                "event": event.event,
                "tenant": event.tenant,
                "hold": event.hold or "unknown",
                "by": event.by or "unknown",
                "reason": event.reason or "unknown",
            }
            for event in events
        ]
    )
    print("" if events else "No hold is recorded.")
    print(f"Before {terminal.spell(since)}, only what the holds' rows stated then is known.")


def _write_audit(db: "Database") -> None:
    """The hold's change is committed by now, so nothing here may fail the command."""
    from fence_db.protocol import audit

    with suppress(DatabaseError):
        if audit.write_owed(db):
            return
    print("The audit table did not take its row yet. A worker will write it.", file=sys.stderr)
