-- What stops new fences, for all tenants or for one.

-- A physical restore or a promotion starts a timeline. A logical restore makes the table anew,
-- and a copy is another database.
create or replace function current_epoch() returns text language sql as $$
    select concat_ws(
        '/', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8),
        'deletion_cutover.state'::regclass::oid, pg_database.oid
    ) from pg_control_system(), pg_database where datname = current_database()
$$;

create or replace function tenant_hash(tenant text) returns bigint language sql immutable
return hashtextextended(tenant, 0) >> 24;

-- A sequence that cannot be read counts as a refusal for everyone.
create or replace function standing_refusals()
returns table (slot integer, memo bigint, hash bigint) language plpgsql as $$
#variable_conflict use_column
begin
    return query select slot, memo, case when slot > 0 then memo >> 24 end
    from refusal_slots, pg_sequence_last_value(memory) memo
    where memo is distinct from answered;
end $$;

create or replace function latched_pause() returns text language plpgsql as $$
begin
    return (
        select case
            when epoch <> current_epoch() then 'restored'
            when paused or exists (select from standing_refusals() where hash is null)
                then 'requested'
        end from state
    );
end $$;

create or replace function pause_reason() returns text language plpgsql as $$
begin
    if (select stage from state) <> 'gated' then
        return null;
    end if;
    return case when exists (select from drift()) then 'drift' else latched_pause() end;
end $$;

create or replace function answer_refusals(tenant text) returns void language plpgsql as $$
declare
    refusal record;
begin
    for refusal in
        select slot, memo from standing_refusals()
        where hash is not distinct from tenant_hash(tenant) and memo is not null
    loop
        update refusal_slots set answered = refusal.memo, answered_in = pg_current_xact_id()
        where slot = refusal.slot;
    end loop;
end $$;

-- A null tenant means all deletion.
create or replace function pause(login text, actor text, why text default null) returns void
language plpgsql as $$
begin
    perform take_turn();
    perform commit_durably();
    if login is null then
        update state set paused = true;
    else
        insert into tenant_pauses values (tenant_name(login)) on conflict do nothing;
    end if;
    insert into pause_log (action, tenant, actor, reason)
    values ('pause', tenant_name(login), actor, why);
end $$;

create or replace function resume(login text, actor text, why text default null) returns void
language plpgsql as $$
begin
    if login is not null then
        delete from tenant_pauses where tenant = tenant_name(login);
    elsif pause_reason() = 'drift' then
        perform refuse(
            'SchemaDrift', 'a guard is missing or changed; repair it with `fence-db prepare` first',
            'B4403'
        );
    else
        update state set paused = false, epoch = current_epoch();
    end if;
    perform answer_refusals(tenant_name(login));
    insert into pause_log (action, tenant, actor, reason)
    values ('resume', tenant_name(login), actor, why);
end $$;

-- Makes some deferred jobs due, and says how many. Each is judged afresh when it is claimed.
create or replace function wake(reason deferral) returns bigint language plpgsql as $$
declare
    woken bigint;
begin
    update artifact_deletion_jobs set available_at = now(), last_error_class = null
    where id = any(array(
        select id from artifact_deletion_jobs
        where status = 'available' and available_at > now() and last_error_class = reason::text
        order by available_at desc limit 5000
        for update skip locked
    ));
    get diagnostics woken = row_count;
    return woken;
end $$;
