-- Remembering that a hold or a change of owner was refused, so that the tenant stays paused.
--
-- The refused transaction rolls back, and only a sequence outlives a rollback. So it writes a memo
-- into one of 32 sequences, the slots. A worker soon copies the memos into the table `refusals`,
-- which frees the slots. Until then the memo itself pauses the tenant.
--
-- A memo can be lost in two ways: all slots are full, which slot 0 records, or the server crashes
-- before the sequence reaches the disk. Either way, every tenant whose fence could have refused a
-- hold is then paused.

-- A memo is these 40 bits, followed by 24 random ones that tell two refusals of a tenant apart.
create or replace function tenant_hash(tenant text) returns bigint language sql immutable as $$
    select hashtextextended(tenant, 0) >> 24
$$;

-- What a refused change is remembered under. No tenant's name starts with a space.
create or replace function change_of(tenant text) returns text language sql immutable as $$
    select ' ' || tenant
$$;

create or replace function unanswered_slots() returns table (slot integer, memo bigint)
language plpgsql as $$
#variable_conflict use_column
begin
    -- From PostgreSQL 18, a sequence that we may not read looks like an unused one.
    return query select slot, memo from refusal_slots, pg_sequence_last_value(memory) memo
    where case
        when memo is not null then memo not in (0, answered)
        when not has_sequence_privilege(memory, 'select') then refuse(
            'PermissionDenied', 'permission denied for the refusal sequences', '42501'
        ) is null
    end;
end $$;

create or replace function remember_refusal(tenant text) returns void language plpgsql as $$
begin
    perform pg_advisory_xact_lock(slots_lock());
    -- The tenant's own slot, or else a free one, or else slot 0.
    perform setval(
        (
            select memory from refusal_slots left join unanswered_slots() taken using (slot)
            where slot = 0 or memo >> 24 = tenant_hash(tenant)
                -- Not one that this transaction freed: the rollback makes its old memo count again.
                or memo is null and answered_in is distinct from pg_current_xact_id()
            order by slot = 0, memo is null, slot limit 1
        ),
        (tenant_hash(tenant) << 24) | (random() * 16777215)::bigint
    );
end $$;

create or replace function has_crashed() returns boolean language sql stable as $$
    select not exists (select from crash_canary where own_oid = tableoid)
$$;

-- A healthy batch ends well within half a hold's wait. After a crash every fence counts, since
-- nobody knows how long a hold had waited for it.
create or replace function could_refuse(started_at timestamptz, crashed boolean) returns boolean
language sql as $$
    select crashed or started_at < clock_timestamp() - hold_wait() / 2
$$;

-- Tenants paused by a memo in `slots` (null for all), by an overflow, or by a crash.
create or replace function unrecorded_refusals(slots integer[] default null)
returns table (tenant text, reason text) language plpgsql as $$
#variable_conflict use_column
declare
    hashes bigint[];
    overflowed boolean;
    crashed boolean := has_crashed();
begin
    select array_agg(memo >> 24) filter (where slot > 0), bool_or(slot = 0)
    into hashes, overflowed from unanswered_slots() where slots is null or slot = any(slots);
    if hashes is not null then
        return query select tenant, reason from known_tenants() tenant, lateral (
            values (tenant, 'hold_refused'), (change_of(tenant), 'change_refused')
        ) refusal (remembered, reason)
        where tenant_hash(remembered) = any(hashes);
    end if;
    if overflowed or crashed then
        return query select tenant, 'hold_maybe_refused' from (
            select tenant from open_fences() where could_refuse(started_at, crashed)
            union
            select tenant from slow_fences
        ) suspects;
    end if;
end $$;

create or replace function standing_refusals()
returns table (tenant text, reason text, at timestamptz) language plpgsql as $$
#variable_conflict use_column
begin
    -- The memos before the table, so that one that is copied between the two reads is still seen.
    return query select tenant, reason, now() from unrecorded_refusals();
    return query select tenant, reason, at from refusals where reason <> 'log_entry';
end $$;

-- It skips the rows that a landing hold has locked. Those keep pausing their tenant meanwhile.
create or replace function record_refusals() returns void language plpgsql as $$
declare
    slots integer[];
    memos bigint[];
    -- After 10 s, any hold that a slow fence refused has written its memo.
    stale uuid[] := array(select id from slow_fences where settled_at < now() - 5 * hold_wait());
begin
    if stale = '{}' and not has_crashed() and not exists (select from unanswered_slots()) then
        -- A stray hold can keep the turn for seconds, and entries are in no hurry.
        if exists (select from refusals where reason = 'log_entry') then
            perform move_entries() where pg_try_advisory_xact_lock(turn_lock());
        end if;
        return;
    end if;
    perform latch_restore();
    perform take_turn();
    perform commit_durably();
    select coalesce(array_agg(slot), '{}'), array_agg(memo) into slots, memos from (
        select slot, memo from unanswered_slots() join refusal_slots using (slot)
        for update of refusal_slots skip locked
    ) locked;

    insert into refusals (tenant, reason) select * from unrecorded_refusals(slots);
    update refusal_slots set answered = memo, answered_in = pg_current_xact_id()
    from unnest(slots, memos) recorded (slot, memo) where refusal_slots.slot = recorded.slot;
    insert into crash_canary values ('crash_canary'::regclass) on conflict do nothing;
    delete from slow_fences
    where id in (select id from slow_fences where id = any(stale) for update skip locked);
end $$;

-- `hold place` commits this first, so that no failure of the hold lets a file go.
create or replace function pause_until_placed(
    hold_id uuid, login text, actor text default null, why text default null
) returns void language plpgsql as $$
begin
    perform commit_durably();
    insert into refusals (id, tenant, reason, actor, why)
    select hold_id, tenant_name(login), 'hold_unconfirmed', actor, why
    where tenant_name(login) <> '';
end $$;

-- A hold has landed, or, if `hold_id` is null, a person has resumed the tenant.
create or replace function end_refusals(name text, hold_id text default null) returns void
language plpgsql as $$
declare
    ended refusals;
begin
    -- Most sites have never refused a hold, and reading the slots is much of a hold's cost.
    if pg_sequence_last_value('refusal_count') is distinct from 0 then
        update refusal_slots set answered = memo, answered_in = pg_current_xact_id()
        from unanswered_slots() taken
        where refusal_slots.slot = taken.slot and taken.slot > 0 and memo >> 24 = tenant_hash(name);
        if found then
            perform post_entry(log_entry(clock_timestamp(), 'noticed', 'refused', name));
        end if;
    end if;
    for ended in
        delete from refusals where tenant = name and reason <> 'log_entry' and case
            when hold_id is null then true
            -- Another hold is no reason to forget a deleted one.
            when reason = 'hold_deleted' then id = derived_id(hold_id, name)::uuid
            else reason not in ('hold_unmatched', 'change_refused')
        end returning *
    loop
        perform post_entry(entry)
        from refusal_entries(name, ended.reason, ended.at, ended.id, ended.actor, ended.why) entry
        where ended.id::text is distinct from end_refusals.hold_id;
    end loop;
    delete from slow_fences where tenant = name;
end $$;
