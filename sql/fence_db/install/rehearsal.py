"""Running beforehand what a cutover will run, with nothing left behind and no writer stalled."""

from contextlib import suppress

from fence_db import scripts
from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.facts import Problem, Rehearsal
from fence_db.install import cutover, grants, scratch
from fence_db.observe import schema
from fence_db.observe.state import observe_schema
from fence_db.protocol import rehearsal as batch

_NOT_OWNED = """
    select relname from pg_class
    where relnamespace = 'public'::regnamespace and relname = any(%s::name[])
        and not pg_has_role(relowner, 'usage')
"""

_RECORD_A_MIGRATION = "insert into public.cloud_schema_migrations values ('0104_rehearsal')"

# The logins that work by that role. Where there is none, the owner is the worker.
_WORKER_LOGINS = """
    select rolbypassrls or exists (
        select from pg_shdepend join pg_database on pg_database.oid = dbid
        where datname = current_catalog and deptype = 'a' and refobjid = login.oid
    ) as has_own_rights
    from pg_roles login, to_regrole('deletion_cutover_worker') workers
    where rolcanlogin and pg_has_role(login.oid, workers, 'usage')
        and not pg_has_role(login.oid, current_user, 'usage')
        and has_schema_privilege(workers, 'deletion_cutover', 'usage')
"""
_AS_WORKER = "set local role deletion_cutover_worker"


def rehearse(db: Database) -> Rehearsal:
    """Whatever this login will do: a worker's part, and the migrator's too if it may migrate."""
    facts = observe_schema(db)
    if facts.problems:
        return Rehearsal(failures=list(facts.problems))
    if _may_migrate(db):
        return of_migrator(db)
    if not facts.is_up_to_date:
        message = "only the migrator's login can rehearse before `fence-db prepare`"
        return Rehearsal(failures=[Problem("NotPrepared", message)])
    others = Rehearsal(skipped=["prepare and the gate: rehearse with the migrator's login too"])
    return of_worker(db) + others


def of_migrator(db: Database) -> Rehearsal:
    found = Rehearsal(failures=of_cutover(db) + grants.problems(db))
    if observe_schema(db).is_up_to_date and _may_migrate(db):
        return found + _of_batch_as_worker_role(db)
    unready = "a worker's batch and its grants: rehearse again after `fence-db prepare`"
    return found + Rehearsal(skipped=[unready])


def of_cutover(db: Database) -> list[Problem]:
    """Prepare, the gate and the triggers."""
    try:
        with db.transaction(roll_back=True), cutover.as_owner(db):
            not_owned = [row.relname for row in db.run(_NOT_OWNED, [schema.APPLICATION_TABLES])]
            # On the live schema too: these block no other transaction's write.
            if not schema.has_0104(db):
                db.run(scripts.application("0104_functions") + _RECORD_A_MIGRATION)
    except Refused as refusal:
        return [Problem(refusal.reason, f"the gate: {refusal}")]
    message = "the gate: {} has another owner than artifact_deletion_jobs; give both to one role"
    return [Problem("NotOwner", message.format(name)) for name in not_owned] + scratch.failures(db)


def of_worker(db: Database) -> Rehearsal:
    """A worker's grants on our tables, and its batch on the application's."""
    return Rehearsal(failures=grants.own_problems(db)) + batch.rehearse(db)


def _may_migrate(db: Database) -> bool:
    try:
        with cutover.as_owner(db):
            return True
    except Refused as refusal:
        if refusal.reason != "NotOwner":
            raise
        return False


def _of_batch_as_worker_role(db: Database) -> Rehearsal:
    with db.transaction(roll_back=True), cutover.as_owner(db):
        # These reach triggers that no account of today would. A live schema may refuse them.
        with suppress(Refused), db.transaction():
            db.run(scratch.SAMPLE_ROWS)
        logins = db.run(_WORKER_LOGINS)
        untried = Rehearsal(skipped=["a worker's batch: rehearse with the worker's login too"])
        try:
            if logins:
                db.run(_AS_WORKER)
        except Refused:
            return untried
        found = batch.rehearse(db)
        # What the role lacks, a login may have been given directly.
        return untried if found.failures and any(row.has_own_rights for row in logins) else found
