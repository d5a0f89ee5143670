"""`fence-db failover`."""

from fence_db import terminal
from fence_db.cli.shared import gated_database
from fence_db.terminal import By, Reason

app = terminal.command_group("Declare what a failover of the database means.")


@app.command()
def lossless(by: By, reason: Reason) -> None:
    """Give your word that no failover loses a commit, so that deletion goes on after one."""
    from fence_db.protocol import failover

    failover.declare(gated_database(), by, reason)
    print("Deletion will go on after a failover. A restore still pauses it.")


@app.command()
def pauses(by: By, reason: Reason) -> None:
    """Take that word back. This is the default."""
    from fence_db.protocol import failover

    failover.withdraw(gated_database(), by, reason)
    print("Deletion will pause after a failover.")
