"""What several groups of commands need."""

from typing import TYPE_CHECKING, Annotated

import typer

from fence_db.errors import Refused

if TYPE_CHECKING:
    from fence_db.connection import Database

Tenant = Annotated[str | None, typer.Option(help="Only this account login.")]
Why = Annotated[str | None, typer.Option(help="Why, for the record.")]


def database(application_name: str = "fence-db") -> "Database":
    from fence_db.connection import Database

    return Database.from_environment(application_name)


def gated_database() -> "Database":
    from fence_db.observe import schema

    db = database()
    if not schema.is_guarded(db):
        raise Refused("NotMigrated", "0104 is not applied yet, so old workers would not obey this")
    return db


def tell_of_unmatched_holds(db: "Database") -> None:
    from fence_db.protocol import pauses

    if any(row.reason == "hold_unmatched" for row in pauses.paused_tenants(db)):
        print(
            "All deletion is paused, since no account has the login of a hold. Hold its account "
            "under the login that the database knows, if it has one. Then resume the tenant that "
            "`hold list` shows as hold_unmatched."
        )
