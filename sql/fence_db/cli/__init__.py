"""`fence-db`. Commands import what they need, so that --help is quick."""

from fence_db import terminal
from fence_db.cli import failover, holds, install, pauses, status

app = terminal.command_group("Migrate and inspect the database in DATABASE_URL, and place holds.")
app.add_typer(install.app)
app.add_typer(status.app)
app.add_typer(pauses.app)
app.add_typer(holds.app, name="hold")
app.add_typer(failover.app, name="failover")


def main() -> None:
    terminal.run(app)
