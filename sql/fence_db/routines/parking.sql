-- Jobs that wait for a hold or a pause to end. They are not due at all, so that they cost nothing
-- however long it lasts. A worker looks at the tenants that they wait for, and wakes them.

create or replace function protections(tenants text[]) returns table (tenant text, reason text)
language sql as $$
    select tenant_name(tenant_id), 'legal_hold' from legal_holds
    where active and tenant_name(tenant_id) = any(tenants)
    union all
    select tenant, 'deletion_paused' from tenant_pauses where tenant = any(tenants)
    union all
    select name, 'deletion_paused' from standing_refusals(), unnest(tenants) name
    where tenant = name or reason = 'hold_unmatched'
$$;

-- Returns how long to defer them for.
create or replace function park(job_ids text[], tenants text[], why text) returns interval
language plpgsql as $$
begin
    insert into parked_jobs
    select job_id, coalesce(tenant, ''), why from unnest(job_ids, tenants) job (job_id, tenant)
    on conflict (job_id) do update set tenant = excluded.tenant, reason = excluded.reason;
    return interval '100 years';
end $$;

-- Wakes some jobs, and says how many. Each is judged afresh when it is claimed.
create or replace function unpark() returns bigint language plpgsql as $$
declare
    ended parked_jobs[];
    freed text[];
    woken bigint;
begin
    -- One index lookup for each tenant, however many jobs it has.
    ended := array(
        with recursive awaited as (
            (select tenant, reason from parked_jobs order by tenant, reason limit 1)
            union all
            select later.* from awaited, lateral (
                select tenant, reason from parked_jobs
                where (tenant, reason) > (awaited.tenant, awaited.reason)
                order by tenant, reason limit 1
            ) later
        )
        select (null, tenant, reason)::parked_jobs from (
            select * from awaited
            except select * from protections(array(select tenant from awaited))
        ) over_now
    );
    if ended = '{}' then
        return 0;
    end if;

    -- So that no begin parks one of them again between the next statements.
    perform take_turn();
    freed := array(
        select job.job_id from unnest(ended) wait, lateral (
            select job_id from parked_jobs where (tenant, reason) = (wait.tenant, wait.reason)
            offset 0
        ) job limit 2000
    );
    -- A hold that was released by mistake, or in order to reword it, can still be placed again.
    update artifact_deletion_jobs
    set available_at = now() + case last_error_class
        when 'legal_hold' then interval '25 minutes' else interval '0'
    end
    where id = any(array(
        select id from artifact_deletion_jobs job where id = any(freed) and is_parked(job)
        for update skip locked
    ));
    delete from parked_jobs where job_id = any(freed)
        and (select is_parked(job) from artifact_deletion_jobs job where id = job_id) is not true;
    get diagnostics woken = row_count;
    return woken;
end $$;

create or replace function is_parked(job artifact_deletion_jobs) returns boolean
language sql stable as $$
    select job.available_at > now() + interval '1 year'
$$;
