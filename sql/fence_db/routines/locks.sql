-- The locks. All are advisory and last one transaction, so they work through PgBouncer.
--
--   1. the turn      one batch begins at a time; a pause and a give-back wait for it
--   2. job rows      a batch skips those that are locked
--   3. path buckets  a batch only tries; a new artifact or job waits, in shared mode
--   4. tenants       a batch and a rename only try; a hold waits
--
-- A hold polls for fences while it has its tenant's lock, and PostgreSQL cannot see a cycle that
-- passes through a poll. So nothing on the way from a fence to its settlement takes a tenant lock.
-- Each check runs in a later statement than its lock: only then is its snapshot newer.

-- The schema field tells fence_db that the message holds no tenant or path.
create or replace function refuse(reason text, message text, code text default 'B4401')
returns void language plpgsql as $$
begin
    raise using message = message, errcode = code, constraint = reason, schema = 'deletion_cutover';
end $$;

create or replace function require_fresh_snapshots() returns void language plpgsql as $$
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        perform refuse(
            'WrongIsolation', 'holds and fences need READ COMMITTED: an older snapshot hides them',
            'B4402'
        );
    end if;
end $$;

create or replace function commit_durably() returns void language plpgsql as $$
begin
    if current_setting('synchronous_commit') <> 'remote_apply' then
        set local synchronous_commit = on;
    end if;
end $$;

-- A large key of our own, far from the small numbers that applications pick.
create or replace function lock_key(number bigint) returns bigint language sql immutable
return 7234307576654295040 + number;

create or replace function turn_lock() returns bigint language sql immutable return lock_key(256);

create or replace function slots_lock() returns bigint language sql immutable return lock_key(257);

-- One claim runs at a time. Otherwise it keeps locks on rows that it lost to another, and that
-- one's begin would skip them.
create or replace function claim_lock() returns bigint language sql immutable return lock_key(259);

-- Buckets, because a lock for each path would let one bulk insert exhaust the lock table.
create or replace function path_lock(path_key bigint) returns bigint language sql immutable
return lock_key(path_key & 255);

create or replace function take_turn() returns void language plpgsql as $$
begin
    perform require_fresh_snapshots();
    perform pg_advisory_xact_lock(turn_lock());
end $$;

create or replace function hold_wait() returns interval language sql immutable
return interval '2 seconds';
