-- The history of holds, whoever writes them. An entry commits with the change that it records.

create or replace function log_entry(
    at timestamptz, timing text, event text, tenant text, hold_id text default null,
    actor text default null, reason text default null
) returns hold_log language sql as $$
    select (gen_random_uuid(), at, timing, event, tenant, hold_id, actor, reason)::hold_log
$$;

-- Every writer of holds may insert into `refusals`, and an insert there waits for nobody.
create or replace function post_entry(entry hold_log) returns void language plpgsql as $$
begin
    insert into refusals (tenant, reason, entry) values ('', 'log_entry', entry);
end $$;

-- Not on a logical copy, which is about to receive the same rows from its publisher.
create or replace function move_entries() returns void language sql as $$
    with posted as (
        delete from refusals where reason = 'log_entry'
            and not exists (select from pg_subscription_rel where srrelid = 'hold_log'::regclass)
        returning entry
    )
    insert into hold_log select (entry).* from posted on conflict do nothing
$$;

create or replace function logged_entries() returns setof hold_log language sql stable as $$
    select * from hold_log
    union
    select (entry).* from refusals where reason = 'log_entry'
$$;

-- All that a row can tell of a past that no trigger saw.
create or replace function entries_stated_by(hold legal_holds) returns setof hold_log
language sql as $$
    select log_entry(
        coalesce(at, clock_timestamp()), case when at is null then 'noticed' else 'stated' end,
        event, hold.tenant_id, hold.id, actor, reason
    ) from (values
        (true, hold.created_at, 'placed', hold.created_by, hold.reason),
        (
            not hold.active or hold.released_at is not null, hold.released_at, 'released',
            hold.released_by, null
        ),
        (hold.active and hold.released_at is not null, null, 'reactivated', null, null)
    ) stated (applies, at, event, actor, reason) where applies
$$;

-- It fires after the hold has waited for its fences, so no erasure lies between its time and the
-- commit. A column that an update leaves alone may be about an earlier event, and is not used.
create or replace function log_hold() returns trigger language plpgsql as $$
declare
    is_moved boolean := (new.id, new.tenant_id) <> (old.id, old.tenant_id);
    is_new boolean := tg_op = 'INSERT';
begin
    if tg_op = 'TRUNCATE' then
        perform post_entry(log_entry(clock_timestamp(), 'seen', 'deleted', tenant_id, id))
        from legal_holds where active;
    elsif is_new and not new.active then
        perform post_entry(entry) from entries_stated_by(new) entry;
    elsif old.active and not new.active then
        perform post_entry(log_entry(
            clock_timestamp(), 'seen', 'released', old.tenant_id, old.id,
            case when (new.released_at, new.released_by)
                is distinct from (old.released_at, old.released_by) then new.released_by end,
            nullif(current_setting('deletion_cutover.release_reason', true), '')
        ));
    elsif old.active and (is_moved or tg_op = 'DELETE') then
        perform post_entry(log_entry(
            clock_timestamp(), 'seen', case when is_moved then 'moved' else 'deleted' end,
            old.tenant_id, old.id
        ));
    end if;
    if new.active and (is_new or is_moved or not old.active) then
        perform post_entry(log_entry(
            clock_timestamp(), 'seen',
            case when is_new or is_moved then 'placed' else 'reactivated' end,
            new.tenant_id, new.id, nullif(new.created_by, old.created_by),
            case when is_moved then new.reason else nullif(new.reason, old.reason) end
        ));
    end if;
    return null;
end $$;

-- Where legal_holds and the log disagree: before the log began, or while a trigger was disabled.
create or replace function unlogged_entries() returns setof hold_log language sql as $$
    with logged as (
        select distinct on (hold_id, tenant) hold_id, tenant,
            event in ('placed', 'reactivated') as is_active
        from logged_entries() where event not in ('refused', 'maybe_refused', 'not_placed')
        order by hold_id, tenant, at desc, event = 'placed'
    )
    select entry.* from legal_holds hold, entries_stated_by(hold) entry
    where not exists (select from logged where hold_id = hold.id)
    union all
    select entry.*
    from logged full join legal_holds hold on hold.id = hold_id and hold.tenant_id = tenant,
        log_entry(
            clock_timestamp(), 'noticed',
            case when active then 'reactivated' when not active then 'released' else 'deleted' end,
            coalesce(tenant, tenant_id), coalesce(hold_id, hold.id)
        ) entry
    where coalesce(is_active, false) <> coalesce(active, false)
        and entry.hold_id in (select hold_id from logged)
$$;

-- With the tables locked, whenever the triggers are put in place.
create or replace function catch_up_hold_log() returns void language sql as $$
    insert into hold_log select * from unlogged_entries();
    update state set hold_log_since = clock_timestamp() where hold_log_since is null
$$;

-- A row of `refusals` is its own entry until its pause ends. Other causes of a pause give none.
create or replace function refusal_entries(
    tenant text, cause text, at timestamptz, id uuid default null, actor text default null,
    why text default null
) returns setof hold_log language sql as $$
    select log_entry(at, 'noticed', substr(cause, length('hold_') + 1), tenant)
    where cause in ('hold_refused', 'hold_maybe_refused')
    union all
    select log_entry(at, 'seen', 'not_placed', tenant, id::text, actor, why)
    where cause = 'hold_unconfirmed'
$$;

-- `hold place` saw its hold refused. Only it can say whose hold that was.
create or replace function log_refusal(hold_id uuid, login text, actor text, why text) returns void
language plpgsql as $$
begin
    perform post_entry(
        log_entry(clock_timestamp(), 'seen', 'refused', login, hold_id::text, actor, why)
    );
end $$;
