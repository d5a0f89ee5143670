-- What stops new fences, for all tenants or for one.

-- The pauses other than drift.
create or replace function latched_pause() returns text language plpgsql as $$
begin
    return (
        select case
            when is_restored_since(epoch) then 'restored'
            -- A subscriber's holds lag behind its publisher's.
            when exists (select from pg_subscription_rel where srrelid = 'legal_holds'::regclass)
                then 'restored'
            when paused then 'requested'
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

-- A null login means all deletion.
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

-- Resuming all deletion ends no tenant's own pause.
create or replace function resume(login text, actor text, why text default null) returns void
language plpgsql as $$
begin
    if login is not null then
        perform take_turn();
        -- First, or a refusal that is recorded later would pause this tenant again.
        perform record_refusals();
        perform end_refusals(tenant_name(login));
        delete from tenant_pauses where tenant = tenant_name(login);
    elsif pause_reason() = 'drift' then
        perform refuse(
            'SchemaDrift', 'a guard is missing or changed; repair it with `fence-db prepare` first',
            'B4403'
        );
    else
        perform follow_failover();
        perform accept_restore() where latched_pause() = 'restored';
        update state set paused = false, epoch = current_epoch();
    end if;
    insert into pause_log (action, tenant, actor, reason)
    values ('resume', tenant_name(login), actor, why);
end $$;

-- Makes some deferred jobs due, and says how many. Each is judged afresh when it is claimed.
create or replace function wake(reason text) returns bigint language plpgsql as $$
declare
    woken bigint;
begin
    update artifact_deletion_jobs set available_at = now(), last_error_class = null
    where id = any(array(
        select id from artifact_deletion_jobs
        where status = 'available' and available_at > now() and last_error_class = reason
        limit 5000 for update skip locked
    ));
    get diagnostics woken = row_count;
    return woken;
end $$;
