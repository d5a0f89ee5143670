"""The application's own schema before 0104, for a trial."""

from fence_db import scripts
from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.observe import schema


def create_schema(db: Database) -> None:
    if len(schema.missing_tables(db)) < len(schema.APPLICATION_TABLES):
        raise Refused("NotEmpty", "the database already has the application's tables")
    script = scripts.application("baseline_tables", "baseline_triggers", "baseline_queue")
    db.run(script, timeout=60)
