"""Pausing deletion, for everyone (a tenant of None) or for one tenant."""

from datetime import datetime
from typing import NamedTuple

from fence_db.connection import Database, Rows
from fence_db.errors import Refused
from fence_db.protocol import volumes

UNKNOWN_TENANT = "no installation has, or had, that account login"

_FIND_TENANT = """
    set local search_path = deletion_cutover, public;
    select name as tenant from tenant_name(%s) name
    where name <> '' and (
        exists (select from installations where tenant_name(account_login) = name)
        or exists (select from former_names where tenant = name)
        or name in (select tenant from tenant_pauses union select tenant from refusals)
    )
"""

_FIND_HOLDER = """
    set local search_path = deletion_cutover, public;
    select name as tenant from tenant_name(%s) name
    where name in (select tenant_name(tenant) from logged_entries())
"""

_PAUSE = "select deletion_cutover.pause(%s, %s, %s)"
_CAUSE = """
    select from deletion_cutover.state for update;
    select deletion_cutover.pause_reason() as cause
"""
_RESUME = "select deletion_cutover.resume(%s, %s, %s)"
_WAKE = "select deletion_cutover.wake(%s) as more"
_UNPARK = "select deletion_cutover.unpark() as woken"
_RECORD_REFUSALS = "select deletion_cutover.record_refusals()"

# Every reason, since one resume ends them all. The widest comes first, and then the most certain.
_PAUSED = """
    select * from (
        select tenant, 'requested' as reason from deletion_cutover.tenant_pauses
        union
        select tenant, reason from deletion_cutover.standing_refusals()
    ) pauses
    order by tenant, reason = 'requested', reason = 'hold_unmatched' desc,
        reason = 'hold_refused' desc, reason desc
"""

_MAY_READ_LOG = "select has_table_privilege('deletion_cutover.pause_log', 'select') as yes"
_LAST_REQUESTS = """
    select distinct on (tenant) tenant, actor, at, reason from deletion_cutover.pause_log
    where action = 'pause' and tenant in (select tenant from deletion_cutover.tenant_pauses)
    order by tenant, at desc
"""


class Request(NamedTuple):
    by: str | None = None
    at: datetime | None = None
    why: str | None = None


def require_tenant(db: Database, login: str) -> str:
    """The tenant's name as the guards spell it. A typo must not pass for protection."""
    if not (found := db.run(_FIND_TENANT, [login])):
        raise Refused("UnknownTenant", UNKNOWN_TENANT)
    return str(found[0].tenant)


def pause(db: Database, tenant: str | None, by: str, reason: str | None = None) -> None:
    db.run(_PAUSE, [tenant, by, reason])


def lift(
    db: Database, tenant: str | None, by: str, reason: str | None = None, *, restored: bool = False
) -> None:
    """Only one who says `restored` ends that pause. Others may mean to end a pause of their own."""
    with db.transaction():
        if tenant is None and not restored and db.one(_CAUSE).cause == "restored":
            raise Refused(
                "Restored",
                "the database was restored, copied or promoted, and may have lost holds. "
                "Check that, then resume with --restored",
            )
        if tenant is None and restored:
            # It may be a restore that only this person knows of.
            db.run("select deletion_cutover.spoil_epoch()")
        db.run(_RESUME, [tenant, by, reason], timeout=120 if restored else 10)
    if tenant is None and restored:
        volumes.date_layout(db)


def wake(db: Database, deferral: str) -> None:
    """Make jobs that were deferred for this reason due, in transactions too short to matter."""
    while db.one(_WAKE, [deferral]).more:
        pass


def unpark(db: Database) -> bool:
    """Wake some of the jobs whose hold or pause has ended. Says whether there were any."""
    return bool(db.one(_UNPARK).woken)


def record_refusals(db: Database) -> None:
    """Commit what a refused hold could not, since its transaction rolled back."""
    db.run(_RECORD_REFUSALS)


def require_tenant_with_a_past(db: Database, login: str) -> str:
    """Also a login that only a hold has had."""
    found = db.run(_FIND_HOLDER, [login])
    return str(found[0].tenant) if found else require_tenant(db, login)


def paused_tenants(db: Database) -> Rows:
    return db.run(_PAUSED)


def last_requests(db: Database) -> dict[str, Request]:
    """Who paused each tenant that a person paused. Empty for a login that may not know."""
    rows = db.run(_LAST_REQUESTS) if db.one(_MAY_READ_LOG).yes else []
    return {tenant: Request(*request) for tenant, *request in rows}
