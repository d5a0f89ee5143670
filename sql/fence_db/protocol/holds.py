"""Placing and releasing legal holds. Their audit rows follow, so that no hold waits for one."""

from contextlib import suppress
from uuid import UUID, uuid4

from fence_db.connection import Database, Rows
from fence_db.errors import DatabaseError, Refused
from fence_db.facts import LONGEST_REASON
from fence_db.protocol import pauses

_SHORTEST_REASON = 10

_PAUSE_UNTIL_PLACED = "select deletion_cutover.pause_until_placed(%s, %s, %s, %s)"
_PLACE = "select deletion_cutover.place_hold(%s, %s, %s, %s) as placed"
_RELEASE = "select deletion_cutover.release_hold(%s, %s, %s) as released"
_TENANT = "select tenant_id from public.legal_holds where id = %s"
_LOG_REFUSAL = "select deletion_cutover.log_refusal(%s, %s, %s, %s)"

_ACTIVE = """
    set local search_path = deletion_cutover, public;
    set local row_security = off;
    select id, tenant_id as tenant, scope, created_by, created_at, reason,
        is_known(tenant_name(tenant_id)) as tenant_known
    from legal_holds where active and coalesce(tenant_name(tenant_id) = tenant_name(%s), true)
    order by created_at, id
"""


def place(db: Database, login: str, reason: str, by: str) -> UUID:
    """The tenant is paused first, and the hold ends that pause. So no failure lets a file go."""
    hold, is_paused = uuid4(), False
    attempt = [hold, login, by, reason.strip()]
    try:
        db.run(_PAUSE_UNTIL_PLACED, attempt)
        is_paused = True
        if not _SHORTEST_REASON <= len(reason.strip()) <= LONGEST_REASON:
            raise Refused(
                "BadReason", f"a reason takes {_SHORTEST_REASON} to {LONGEST_REASON} characters"
            )
        placed = db.one(_PLACE, attempt, timeout=20).placed
    except DatabaseError as error:
        if error.reason == "HoldRefused":
            with suppress(DatabaseError):
                db.run(_LOG_REFUSAL, attempt)
            raise
        if is_paused:
            aftermath = _aftermath(error, hold)
        else:
            aftermath = f"The hold was NOT placed, and {_pause_plainly(db, login, by)}"
        raise type(error)(error.reason, f"{error}. {aftermath}") from None
    if not placed:
        raise Refused("UnknownTenant", f"{pauses.UNKNOWN_TENANT}. The hold was NOT placed")
    return hold


def release(db: Database, hold: str, by: str, reason: str | None = None) -> tuple[str, bool]:
    """Returns its tenant, and whether that login has another hold."""
    with db.transaction():
        if not db.one(_RELEASE, [hold.strip(), by, reason]).released:
            raise Refused("UnknownHold", "no active hold has that id; see `hold list`")
        tenant = db.one(_TENANT, [hold.strip()]).tenant_id
        return tenant, bool(active(db, tenant))


def active(db: Database, login: str | None) -> Rows:
    return db.run(_ACTIVE, [login])


def _pause_plainly(db: Database, login: str, by: str) -> str:
    """This works even while an upgrade of the schema is still to be done."""
    try:
        pauses.pause(db, login, by, "A hold could not be placed.")
    except DatabaseError:
        return "that tenant's deletion is NOT paused"
    return "that tenant's deletion is paused until someone resumes it"


def _aftermath(error: DatabaseError, hold: UUID) -> str:
    pause = "that tenant's deletion is paused until a hold lands or someone resumes it"
    if isinstance(error, Refused):
        return f"The hold was NOT placed, and {pause}"
    return f"The hold is NOT confirmed: look for {hold} in `hold list`. If absent, {pause}"
