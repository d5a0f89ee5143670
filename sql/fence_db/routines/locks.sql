-- Every lock that we take or meet, in the order in which a transaction may take them. All end with
-- their transaction, so they work through PgBouncer. "Tries" means that it never waits.
--
--    1. preparing       One prepare at a time. Tried, on a connection of its own.
--    2. the state row   Prepare, gate, abort, adopting a volume, and the operator's pause and
--                       resume wait for it. Replacing the routines then waits for the grants' lock,
--                       which is all that the roles file takes.
--    3. the claim lock  One claim at a time. A give-back after a lost claim waits for it. So do the
--                       gate and an upgrade, to let batches drain.
--    4. the tables      The gate and an upgrade wait for a mode that blocks no writer, then try for
--                       the one that does. Prepare and abort wait for the application's ledger. A
--                       migration waits up to 500 ms, and dropping a trigger up to 200 ms.
--    5. the turn        One begin at a time. A pause, a stray hold, a tenant's resume, a give-back,
--                       waking parked jobs and the recording of refusals wait for it.
--    6. job rows        Claim and begin skip locked rows. A completion waits, and so does
--                       the deletion of a run.
--    7. 0110's path     Begin tries, so that the application's begin need not wait.
--    8. paths           Begin tries. A new artifact or job waits, and excludes no other.
--    9. owners          Begin tries each name and installation. A hold waits 5 s for its name.
--                       A rename, a transfer or a deletion waits for its installation, shared.
--                       A transfer and an uninstall then wait for the leaving lock.
--   10. 0117's account, 0118's row, and parent rows
--                       An audit row tries the parents, and is owed if that fails or 0117 applies.
--                       Writing what is owed tries the audit lock, and waits for one account.
--   11. the slots' lock A refused hold or change takes it, and rolls back at once.
--   12. rows of refusal_slots, refusals and slow_fences
--                       A hold that lands and a tenant's resume wait. Recording skips locked ones.
--
-- A statement also has the row that it changes before its triggers run: a hold's, a parent's, or a
-- fence's in a person's settlement. And these rare steps go out of order. At worst one of them
-- meets a deadlock, which PostgreSQL ends:
--
--   - After a restore, the witness and a tenant's resume update the state row last.
--   - The first begin after a crash or a failover records refusals, and so has 12 before 6.
--   - The command line's pause of all deletion updates the state row after the turn.
--   - An upgrade from 0.1.0 locks held tenants before the tables.
--   - The application's begin, called directly, takes 9, 6 and 7, and our trigger then takes 5.
--   - The migrator's rehearsal has its sample rows' paths while it takes 3 and 5.
--
-- The application's writes poll for fences while they have locks of 7 to 10, and PostgreSQL cannot
-- detect a deadlock that passes through a poll. So no step between a fence and its settlement waits
-- for any of those. A stray hold polls with the turn, which a begin that answered late waits for.
-- That ends with the hold's wait, and the batch then erases nothing.
--
-- A check always runs in a later statement than the lock that protects it. Only a later statement
-- has a snapshot that shows what the lock's previous holder committed.

-- Far from the small numbers that applications pick for their own advisory locks.
create or replace function lock_key(number bigint) returns bigint language sql immutable as $$
    select 7234307576654295040 + number
$$;

create or replace function turn_lock() returns bigint language sql immutable as $$
    select deletion_cutover.lock_key(256)
$$;

create or replace function slots_lock() returns bigint language sql immutable as $$
    select deletion_cutover.lock_key(257)
$$;

-- Two claims at once would each keep locks on rows that the other won, and the winner's begin
-- would skip those rows. Number 258 is the preparing lock.
create or replace function claim_lock() returns bigint language sql immutable as $$
    select deletion_cutover.lock_key(259)
$$;

create or replace function audit_lock() returns bigint language sql immutable as $$
    select deletion_cutover.lock_key(260)
$$;

create or replace function take_turn() returns void language plpgsql as $$
begin
    perform require_fresh_snapshots();
    perform pg_advisory_xact_lock(turn_lock());
end $$;

-- By installation, since one may have no name. And an open transfer then keeps no hold waiting.
create or replace function owner_lock(installation text) returns bigint language sql immutable as $$
    select hashtextextended('deletion_cutover/owner:' || installation, 0)
$$;

-- Or a transfer and the uninstall of the installation that it leaves could pass each other unseen.
create or replace function leaving_lock(installation text) returns bigint
language sql immutable as $$
    select hashtextextended('deletion_cutover/leaving:' || installation, 0)
$$;

-- No fence begins on this installation's files until the caller's transaction ends.
create or replace function stop_fences(installation text) returns void language sql as $$
    select pg_advisory_xact_lock_shared(owner_lock(installation))
$$;

-- An owner is a name, or an installation's id after a space. No name starts with one.
create or replace function try_owner(owner text) returns boolean language sql as $$
    select pg_try_advisory_xact_lock(case
        when starts_with(owner, ' ') then owner_lock(substr(owner, 2))
        else boardreadyops_hold_unlink_lock_key(owner)
    end)
$$;

-- The key is 0110's. Its begin would wait for this lock, with every other of the batch in hand.
create or replace function try_export_lock(path text) returns boolean language sql as $$
    select pg_try_advisory_xact_lock(hashtextextended('boardreadyops/artifact-path/v1:' || path, 0))
$$;
