"""Placing and releasing legal holds, each with its audit rows."""

from uuid import UUID, uuid4

from fence_db.connection import Database, Rows
from fence_db.errors import Refused, Unavailable
from fence_db.protocol import pauses

_SHORTEST_REASON = 10

_AUDIT = """
    insert into public.audit_events (
        installation_id, event_type, actor_type, actor_id, subject_type, subject_id, metadata
    )
    select installation.id, %s, 'user', %s, 'legal_hold', hold.id,
        jsonb_build_object('reason', hold.reason, 'login', session_user)
    from hold, public.installations installation
    where deletion_cutover.tenant_name(hold.tenant_id) in (
        select deletion_cutover.tenant_name(installation.account_login)
        union all
        select former.tenant from deletion_cutover.former_names former
        left join public.repositories repository on repository.id = former.subject_id
        where installation.id in (former.subject_id, repository.installation_id)
    )
"""

_PLACE = f"""
    with hold as (
        insert into public.legal_holds (id, tenant_id, created_by, reason, scope)
        values (%s, %s, %s, %s, 'organization') returning *
    ) {_AUDIT}
"""

_RELEASE = f"""
    with hold as (
        update public.legal_holds set active = false, released_at = now(), released_by = %s
        where id = %s and active returning *
    ), audited as ({_AUDIT})
    select id from hold
"""

_ACTIVE = f"""
    set local row_security = off;
    select id, tenant_id as tenant, scope, created_by, created_at, reason,
        deletion_cutover.tenant_name(tenant_id) in ({pauses.KNOWN_NAMES}) as tenant_known
    from public.legal_holds
    where active and coalesce(
        deletion_cutover.tenant_name(tenant_id) = deletion_cutover.tenant_name(%s), true
    )
    order by created_at
"""


def place(db: Database, login: str, reason: str, by: str) -> UUID:
    if not _SHORTEST_REASON <= len(reason.strip()) <= 4000:
        raise Refused("BadReason", f"a hold's reason takes {_SHORTEST_REASON} to 4000 characters")
    tenant, hold = pauses.require_tenant(db, login), uuid4()
    try:
        db.run(_PLACE, [hold, tenant, by, reason.strip(), "legal_hold.placed", by], timeout=20)
    except Unavailable as error:
        raise Unavailable(
            error.reason,
            f"{error}: the hold is NOT confirmed. Look for {hold} in `fence-db hold list`",
        ) from None
    return hold


def release(db: Database, hold: str, by: str) -> None:
    if not db.run(_RELEASE, [by, hold.strip(), "legal_hold.released", by]):
        raise Refused("UnknownHold", "no active hold has that id; see `fence-db hold list`")


def active(db: Database, login: str | None) -> Rows:
    return db.run(_ACTIVE, [login])
