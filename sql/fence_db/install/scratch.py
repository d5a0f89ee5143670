"""A whole cutover on empty copies of the application's tables, in a transaction that rolls back.

The real code runs, with only its two schemas renamed. So it locks nothing that anyone else uses.
"""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from fence_db import scripts
from fence_db.connection import Database, Rows, Values
from fence_db.errors import Refused
from fence_db.facts import Problem, Report, StoppedWorker
from fence_db.install import cutover, indexes
from fence_db.observe import inventory, schema, state
from fence_db.protocol import audit, fences, holds, pauses, restores, returns, volumes, witness
from fence_db.protocol.batches import Attempt, Batches

_SCHEMAS = re.compile(r"\b(public|deletion_cutover)\b")
_LOCK_KEYS = "7234307576654295040"

# With no constraint or index, since the rows below know nothing of those that a live schema adds.
_COPY_TABLES = """
    create schema {copy};
    do $$
    declare
        name text;
        its_column name;
    begin
        foreach name in array '{{{tables}}}'::text[] loop
            execute format('create table {copy}.%I (like public.%1$I including defaults)', name);
            for its_column in
                select attname from pg_attribute
                where attrelid = ('{copy}.' || name)::regclass and attnum > 0 and attnotnull
            loop
                execute format('alter table {copy}.%I alter %I drop not null', name, its_column);
            end loop;
            execute format('alter table {copy}.%I replica identity full', name);
        end loop;
    end $$
"""

# An ordinary account and a suspended user's, each with a run, an artifact and three jobs.
SAMPLE_ROWS = """
    do $$
    declare
        sample record;
    begin
        for sample in
            select gen_random_uuid()::text as id, -(random() * 1e15)::bigint as number, *
            from (values ('Organization', null), ('User', now())) kind (type, suspended_at)
        loop
            insert into public.installations
                (id, github_installation_id, account_login, account_type, suspended_at)
            values (sample.id, sample.number, sample.id, sample.type, sample.suspended_at);
            insert into public.repositories
                (id, installation_id, github_repo_id, owner, name, default_branch)
            values (sample.id, sample.id, sample.number, sample.id, sample.id, 'main');
            insert into public.release_runs (id, repository_id, commit_sha, ref, trigger_kind)
            values (sample.id, sample.id, repeat('0', 40), 'refs/heads/main', 'push');
            insert into public.artifacts (run_id, kind, name, storage_path, sha256, bytes, role)
            values (sample.id, 'report', 'report', sample.id, repeat('0', 64), 0, 'evidence');
            insert into public.artifact_deletion_jobs (
                artifact_id, installation_id, repository_id, release_run_id, storage_driver,
                storage_path, deletion_reason, artifact_kind, artifact_role, artifact_sha256,
                artifact_bytes
            )
            select gen_random_uuid(), sample.id, sample.id, sample.id, 'local', sample.id || n,
                'retention_expired', 'report', 'evidence', repeat('0', 64), 0
            from generate_series(1, 3) n;
        end loop;
    end $$;
"""

_OLD_CLAIM = """
    select from public.boardreadyops_claim_artifact_deletions('old', now(), now() + '1 hour', 1)
"""

_APPLICATION_WRITES = """
    insert into legal_holds (id, tenant_id, created_by, reason, scope)
    values (gen_random_uuid(), gen_random_uuid(), 'rehearsal', 'A rehearsal.', 'organization');
    select remember_refusal(tenant_name(account_login)) from installations;
    select record_refusals();
    update installations set account_login = gen_random_uuid();
    update artifacts set storage_path = 'shared';
    select note_stray_hold(hold) from legal_holds hold;
    delete from legal_holds;
    update installations set suspended_at = now();
    update repositories set installation_id = (select min(id) from installations);
    update release_runs set repository_id = (select min(id) from repositories);
    delete from artifacts; delete from artifact_deletion_jobs; delete from release_runs;
    delete from repositories; delete from installations;
"""


class _Scratch(Database):
    """Sends each statement to the copies."""

    @cached_property
    def _suffix(self) -> str:
        return f"_rehearsal_{secrets.token_hex(4)}"

    def copy_tables(self) -> None:
        tables = ",".join(schema.APPLICATION_TABLES)
        script = _COPY_TABLES.format(copy="public" + self._suffix, tables=tables)
        super().run_bare(self.bounds(10) + cutover.AS_OWNER + script, None, 12)

    def run_bare(self, query: str, values: Values, patience: int) -> Rows:
        renamed = _SCHEMAS.sub(rf"\1{self._suffix}", query)
        own_locks = renamed.replace(_LOCK_KEYS, str(int(self._suffix[-8:], 16) << 30))
        return super().run_bare(own_locks, values, patience)


def failures(live: Database) -> list[Problem]:
    """Each step builds on those before it, so the first that fails ends the rehearsal."""
    steps: dict[str, Callable[[Database], None]] = {
        "prepare": _prepare,
        "the gate": _gate,
        "settling a fence": _settle_by_hand,
        "a worker's batch": _batch,
        "holds and pauses": _holds_and_pauses,
        "the guards on the application's writes": _write_as_application,
    }
    step = "prepare"
    try:
        with _copies(live) as db:
            for step in steps:
                steps[step](db)
    except Refused as refusal:
        return [Problem(refusal.reason, f"{step}: {refusal}")]
    return []


@contextmanager
def _copies(live: Database) -> Iterator[Database]:
    with _Scratch.like(live) as db, db.transaction(roll_back=True):
        db.copy_tables()
        yield db


def _prepare(db: Database) -> None:
    db.run(scripts.application("baseline_queue") + SAMPLE_ROWS)
    cutover.install(db, None, None)
    indexes.build_in_transaction(db)
    cutover.mark_prepared(db, None)


def _gate(db: Database) -> None:
    db.run(_OLD_CLAIM)
    traces = state.observe(db).workers
    stopped = [StoppedWorker(t.worker_id, t.lease_expires_at) for t in traces if t.lease_expires_at]
    # Nobody has grants on the copies.
    cutover.gate(db, None, stopped, Report("", "{}", "rehearsal"), check_grants=False)


def _settle_by_hand(db: Database) -> None:
    # Reading the inventory makes its transaction read-only.
    with db.transaction(roll_back=True):
        findings = [(fence.token, "missing", "absent") for fence in fences.unresolved(db, None)]
    fences.reconcile(db, findings, "cutover", "rehearsal", "A rehearsal.")


def _batch(db: Database) -> None:
    volume, batches = "00000000-0000-4000-8000-000000000000", Batches(db, "rehearsal")
    volumes.register(db, volume, replacing=None)
    witness.confirm(db, volume, {witness.ROOT: witness.advance(db, 0, forced=True)})
    first, *others = batches.begin(batches.claim(9), {}, volume, 0).fenced
    attempts = [Attempt(first, "rejected", "A rehearsal.")]
    attempts += [Attempt(job, "deleted") for job in others]
    batches.record(attempts, hurried=False)
    batches.settle(attempts)
    batches.give_back_all()
    restores.doubt_unexplained(db, {first.path: 0})
    volumes.record_survey(db, volume, {"link": "target"}, ["mount"], "right")
    returns.reopen(db, "rehearsal", [job.id for job in returns.erased_at(db, [others[0].path])])
    witness.accept(db, witness.confirmed(db))
    volumes.newest_uploads(db, volume, ["mount"], 1)


def _holds_and_pauses(db: Database) -> None:
    tenant = db.one("select account_login from installations").account_login
    holds.release(db, str(holds.place(db, tenant, "A rehearsal.", "rehearsal")), "rehearsal")
    audit.write_owed(db)
    pauses.pause(db, tenant, "rehearsal")
    pauses.lift(db, tenant, "rehearsal")
    pauses.unpark(db)
    with db.transaction(roll_back=True):
        inventory.queue(db)


def _write_as_application(db: Database) -> None:
    db.run(_APPLICATION_WRITES)
