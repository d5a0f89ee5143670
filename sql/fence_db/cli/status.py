"""The commands that only look."""

from dataclasses import asdict

import typer

from fence_db import terminal
from fence_db.cli.shared import database, gated_database
from fence_db.errors import DatabaseError
from fence_db.markdown import printable
from fence_db.terminal import Json

app = typer.Typer()

_UNKNOWN_INVENTORY = {
    "MissingUrl": "missing_connection",
    "PermissionDenied": "permission_denied",
    "SchemaMissing": "schema_unavailable",
    "RowSecurity": "row_security_unverified",
}


@app.command()
def inspect() -> None:
    """Print the count and age of unresolved fences as JSON. Exits 2 when they are unknown."""
    from fence_db.observe import inventory

    try:
        fences = inventory.fences(database("boardreadyops-fence-inventory"))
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
    from fence_db.protocol import failover

    facts = observe(db := database())
    is_current = facts.stage == "gated" and not (facts.outdated or facts.problems)
    lossless = failover.declaration(db) if is_current else None
    if as_json:
        # These are read only before the gate, and what is unknown is never zero.
        unread = ("workers", "lapsed_attempts", "unmatched_holds")
        is_read = facts.stage != "gated" and not facts.problems
        shown = asdict(facts) | {"lossless_failover": lossless and asdict(lossless)}
        terminal.print_json(shown | dict.fromkeys(() if is_read else unread))
        return
    owner = facts.ticket and facts.ticket.owner
    terminal.print_table(
        [{"stage": facts.stage, "gated_at": facts.gated_at, "paused": facts.paused, "owner": owner}]
    )
    if facts.paused == "requested" and (note := facts.last_pause):
        print(printable(f"Paused by {note.by}: {note.reason or 'no reason given'}"))
    if lossless:
        print(printable(f"Failover is declared lossless by {lossless.by}: {lossless.reason}"))
    if facts.outdated:
        print("This release has a later schema. Apply it with `fence-db prepare`.")
    for problem in facts.problems:
        print(f"{problem.reason}: {problem.message}")


@app.command()
def evidence(as_json: Json = False) -> None:
    """Print each cutover's report, and the images, pauses and migrations since."""
    from fence_db.observe import evidence

    found = evidence.read(gated_database())
    if as_json:
        terminal.print_json(evidence.as_json(found))
    else:
        print(evidence.as_markdown(found))
