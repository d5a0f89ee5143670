"""Pausing deletion, for everyone (a tenant of None) or for one tenant."""

from fence_db.connection import Database, Rows
from fence_db.errors import Refused

KNOWN_NAMES = """
    select deletion_cutover.tenant_name(account_login) as tenant from public.installations
    union select tenant from deletion_cutover.former_names
"""

_PAUSED = f"""
    select tenant, 'requested' as reason from deletion_cutover.tenant_pauses
    union all
    select tenant, 'hold_refused' from ({KNOWN_NAMES}) known
    where deletion_cutover.tenant_hash(tenant)
        = any(array(select hash from deletion_cutover.standing_refusals()))
    order by tenant
"""


def require_tenant(db: Database, login: str) -> str:
    """The tenant's name as the guards spell it. A typo must not pass for protection."""
    found = db.run(
        f"select tenant from ({KNOWN_NAMES} union select tenant from "
        "deletion_cutover.tenant_pauses) known "
        "where tenant = deletion_cutover.tenant_name(%s) and tenant <> ''",
        [login],
    )
    if not found:
        raise Refused("UnknownTenant", "no installation has, or had, that account login")
    return str(found[0].tenant)


def pause(db: Database, tenant: str | None, by: str, reason: str | None = None) -> None:
    db.run("select deletion_cutover.pause(%s, %s, %s)", [tenant, by, reason])


def lift(db: Database, tenant: str | None, by: str, reason: str | None = None) -> None:
    db.run("select deletion_cutover.resume(%s, %s, %s)", [tenant, by, reason])


def wake(db: Database, deferral: str) -> None:
    """Make jobs that were deferred for this reason due, in transactions too short to matter."""
    while db.one("select deletion_cutover.wake(%s) as more", [deferral]).more:
        pass


def paused_tenants(db: Database) -> Rows:
    return db.run(_PAUSED)
