"""Checking the logins against the table of privileges, before a guard can fail their writes."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from fence_db.connection import Database, Rows
from fence_db.errors import Refused
from fence_db.facts import Problem
from fence_db.install.privileges import FUNCTIONS, JOB_PROGRESS, NEEDS, SCHEMA, SEQUENCES

# Each role with what it does: `written` is a guarded table, or null for a worker.
_EVERY_DUTY = """
    with role as (
        select * from pg_roles role
        -- A group counts only where a member must become it to write.
        where not rolsuper and (rolcanlogin or exists (
            select from pg_auth_members
            where roleid = role.oid and not pg_has_role(member, role.oid, 'usage')
        ) and not starts_with(rolname, 'deletion_cutover_'))
    )
    select role.oid, relname::text from role, pg_class guarded
    where guarded.oid in (select to_regclass('public.' || written) from need)
        and (
            has_any_column_privilege(role.oid, guarded.oid, 'insert')
            or has_table_privilege(role.oid, guarded.oid, 'delete')
            -- To lease and end jobs is a worker's duty, which is checked below.
            or exists (
                select from pg_attribute where attrelid = guarded.oid and attnum > 0
                    and (relname <> 'artifact_deletion_jobs' or attname <> all(%(progress)s))
                    and has_column_privilege(role.oid, guarded.oid, attnum, 'update')
            )
        )
        -- Row security with no policy for it keeps a role from writing, whatever its grants.
        and ((role.oid, guarded.oid) not in (select * from filtered) or exists (
            select from pg_policy, unnest(polroles) grantee
            where polrelid = guarded.oid and polpermissive and polcmd <> 'r'
                and case when grantee = 0 then true else pg_has_role(role.oid, grantee, 'usage') end
        ))
    union all
    select role.oid, null from role, to_regrole('deletion_cutover_worker') workers
    where pg_has_role(role.oid, workers, 'usage')
        and has_schema_privilege(workers, to_regnamespace('deletion_cutover'), 'usage')
"""

_OWN_DUTY = "select oid, null from pg_roles where rolname = current_user"

_LACKING = f"""
    set local jit = off;
    with need as (
        select * from json_to_recordset(%(needs)s)
            as (written text, privilege text, object text, column_name text)
    ), ours as (
        select oid, relname, relkind from pg_class
        where relnamespace = to_regnamespace('deletion_cutover')
    ), relation (oid, object) as (
        select oid, case relkind when 'S' then '{SEQUENCES}' else relname::text end from ours
        union all
        select oid, relname from pg_class where relnamespace = 'public'::regnamespace
    ), filtered as (
        select role.oid, pg_class.oid from pg_roles role, pg_class
        where relrowsecurity and not (rolbypassrls or rolsuper)
            and (relforcerowsecurity or not pg_has_role(role.oid, relowner, 'usage'))
    ), duty (role, written) as ({{duties}}), needed as (
        select role, duty.written, privilege, object, column_name
        from duty join need on need.written is not distinct from duty.written
    ), lacking (role, written, rank, what) as (
        select role, written, 1, 'USAGE on ' || object from needed
        where object = '{SCHEMA}'
            and not has_schema_privilege(role, to_regnamespace('deletion_cutover'), 'usage')
        union
        select role, written, 2, format('%%s on %%s', upper(privilege), relname)
        from needed join relation using (object) join pg_class using (oid)
        where not case
            when column_name = '' then has_table_privilege(role, oid, privilege)
            else has_column_privilege(role, oid, column_name, privilege)
        end
        union
        select role, written, 3, 'EXECUTE on ' || proname from needed, pg_proc
        where object = '{FUNCTIONS}' and pronamespace = to_regnamespace('deletion_cutover')
            and not has_function_privilege(role, pg_proc.oid, 'execute')
        union
        -- A worker proves for itself, with each batch, that it sees every row.
        select role, written, 0, object from needed join relation using (object)
        where (role, oid) in (select * from filtered)
            and (written is not null or pg_get_userbyid(role) = current_user)
        union
        select role, written, 4, null from duty
        where (
            select setting from pg_db_role_setting, unnest(setconfig) setting
            where setrole in (0, role) and setting ~ '^default_transaction_isolation='
                and setdatabase in (
                    0, (select oid from pg_database where datname = current_catalog)
                )
            order by setrole desc, setdatabase desc limit 1
        ) !~* '=read committed$'
    )
    select role::regrole::text as role, rank, what, bool_or(written is null) as is_worker,
        min(written) as written
    from lacking group by 1, 2, 3 order by 1, 2, 3
"""

_HIDDEN, _WRONG_ISOLATION = 0, 4
_SHOWN = 3


def problems(db: Database) -> list[Problem]:
    """What stands between each writer or worker and its work. Tables yet to come are left out."""
    return list(_problems(db, _EVERY_DUTY))


def own_problems(db: Database) -> list[Problem]:
    """The same for this login, as a worker."""
    return list(_problems(db, _OWN_DUTY))


def require(db: Database) -> None:
    if found := problems(db)[:_SHOWN]:
        raise Refused(found[0].reason, ". ".join(problem.message for problem in found))


def _problems(db: Database, duties: str) -> Iterator[Problem]:
    needs = [
        {"written": written, "privilege": privilege, "object": on, "column_name": column}
        for need in NEEDS
        for written in ([None] if need.role == "worker" else need.writers_of.split())
        for privilege in need.privileges.split()
        for on in need.objects
        for column in need.columns.split() or [""]
    ]
    rows = db.run(
        _LACKING.format(duties=duties),
        {"needs": json.dumps(needs), "progress": JOB_PROGRESS.split()},
    )
    for role, its_rows in groupby(rows, attrgetter("role")):
        yield _explain(role, list(its_rows))


def _explain(role: str, lacking: Rows) -> Problem:
    first = lacking[0]
    # A role may have a right to write that it never uses. Nobody should give it more for our sake.
    revoke = f"If it never writes {first.written}, revoke its right to"
    if first.rank == _WRONG_ISOLATION:
        message = f"role {role} needs READ COMMITTED as its default_transaction_isolation"
        return Problem("WrongIsolation", message)
    if first.rank == _HIDDEN:
        effect = "; a worker's login must see every row"
        if not first.is_worker:
            effect = f", so a guard would fail its writes. {revoke}"
        return Problem("RowSecurity", f"row security hides {first.what} from role {role}{effect}")
    named = ", ".join([row.what for row in lacking if row.what][:_SHOWN])
    advice = "Have a DBA apply `fence-db roles`; a worker needs deletion_cutover_worker"
    if not any(row.is_worker for row in lacking):
        advice = f"{revoke}. If it does, apply `fence-db roles`; it needs deletion_cutover_app"
    return Problem("MissingGrant", f"role {role} lacks {named}. {advice}")
