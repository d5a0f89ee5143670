-- Which jobs may be fenced, and fencing them. This is the one place that decides.

create or replace function tenant_deferrals(tenants text[]) returns jsonb language plpgsql as $$
declare
    busy text[] := array(
        select tenant from unnest(tenants) tenant
        where not pg_try_advisory_xact_lock(boardreadyops_hold_unlink_lock_key(tenant))
    );
begin
    return (
        select jsonb_object_agg(tenant, reason) from (
            select tenant, min(reason) as reason from (
                select tenant_name(tenant_id), 'legal_hold'::deferral from legal_holds
                where active and tenant_name(tenant_id) = any(tenants)
                union all
                select tenant, 'deletion_paused' from tenant_pauses where tenant = any(tenants)
                union all
                select tenant, 'deletion_paused' from standing_refusals()
                where tenant = any(tenants)
                union all
                -- A fence that is merely slow should not put its tenant's queue off for long.
                select tenant, case
                    when started_at < now() - 5 * hold_wait() then 'unresolved_fence'
                    else 'tenant_busy'
                end::deferral
                from open_fences() where started_at < (select clock_timestamp() - hold_wait())
                union all
                select unnest(busy), 'tenant_busy'
            ) reasons (tenant, reason) group by tenant
        ) weightiest
    );
end $$;

-- Takes every lock that a fence needs, and judges each job that `worker` has leased. Where
-- `reason` is null, the job may be fenced in this transaction, for `tenant` and `others`.
create or replace function judge(worker text, job_ids text[], lease timestamptz default null)
returns table (job_id text, path text, reason deferral, tenant text, others text[])
language plpgsql as $$
#variable_conflict use_column
declare
    jobs candidate[];
    deferrals jsonb;
    owner_changes bigint;
    for_all deferral;
begin
    perform take_turn();
    perform commit_durably();

    jobs := array(
        select (
            id, storage_path, key, installation_id, repository_id, release_run_id,
            case
                when storage_driver <> 'local' then 'unsupported_storage_driver'
                when not pg_try_advisory_xact_lock(path_lock(key)) then 'tenant_busy'
            end,
            null, null
        )::candidate
        from (
            select id, storage_driver, storage_path, path_key(storage_path) as key,
                installation_id, repository_id, release_run_id
            from artifact_deletion_jobs
            where id = any(job_ids) and lease_owner = worker
                and lease_expires_at > clock_timestamp()
                and lease_expires_at = coalesce(lease, lease_expires_at)
            for update skip locked
        ) leased
    );

    owner_changes := (select count(*) from former_names);
    jobs := array(
        select (
            job.id, job.path, job.key, job.installation, job.repository, job.run,
            least(job.reason, own.reason, claims.reason), own.tenant, claims.tenants
        )::candidate
        from unnest(jobs) job
        cross join lateral (
            select lower(account_login) as tenant, case
                when not exists (select from at_home(job.installation, job.repository, job.run))
                    then 'owner_changed'
                when tenant_name(account_login) = '' or length(account_login) > 256
                    then 'tenant_unknown'
            end::deferral as reason
            from installations where id = job.installation offset 0
        ) own
        cross join lateral (
            select array_agg(name) as tenants,
                min(case when live then 'storage_path_still_referenced'::deferral end) as reason
            from claims_on(job.key)
            left join lateral names_of(installation, repository) name on true
        ) claims
        where job.id not in (select * from fenced_jobs())
    );

    deferrals := tenant_deferrals(array(select distinct unnest(tenants) from unnest(jobs)));
    for_all := case
        -- Drift is not checked again: the claim just did, and no lock stops a later change.
        when latched_pause() is not null then 'deletion_paused'
        -- A rename came between reading the names and locking them.
        when owner_changes <> (select count(*) from former_names) then 'tenant_busy'
    end;
    return query
    select job.id, job.path,
        least(
            job.reason, for_all,
            case when deferrals ?| job.tenants then
                (select min((deferrals ->> name)::deferral) from unnest(job.tenants) name)
            end
        ),
        job.tenant, array_remove(job.tenants, job.tenant)
    from unnest(jobs) job;
end $$;

-- While this is on, the fence table's trigger does not judge each job again.
create or replace function declare_judged(judged boolean) returns void language sql as $$
    select set_config(
        'deletion_cutover.judged', case when judged then pg_current_xact_id()::text else '' end,
        true
    )
$$;

-- `tokens` maps job ids to fence tokens. The result has a row for each job that was fenced (with
-- its path) or turned down (with the reason). The application's begin writes each fence, so that
-- the checks of its later migrations apply too.
create or replace function begin_batch(
    worker text, lease timestamptz, tokens jsonb, marked_volume uuid, witnessed bigint
) returns table (job_id text, path text, reason text) language plpgsql as $$
#variable_conflict use_column
begin
    perform take_turn();
    perform require_witness(marked_volume, witnessed);
    perform declare_judged(true);
    return query
    with judged as materialized (
        select *, (tokens ->> job_id)::uuid as token
        from judge(worker, array(select jsonb_object_keys(tokens)), lease)
    ), answered as materialized (
        select job_id, path, others, token, case
            when reason is not null then reason
            when boardreadyops_begin_artifact_unlink(job_id, worker, token) = 'authorized' then null
            else 'begin_refused'
        end as reason from judged
    ), shared as (
        insert into fence_owners
        select distinct token, unnest(others) from answered where reason is null
    )
    select job_id, path, null from answered where reason is null
    union all
    select unnest(ids), null, reason::text from (
        select reason, array_agg(job_id) as ids, defer(worker, array_agg(job_id), reason)
        from answered where reason is not null group by reason
    ) deferred;
    perform declare_judged(false);
end $$;

-- For a fence that did not come through begin_batch. It raises, because the application's begin
-- would still answer `authorized` after a skipped insert.
create or replace function admit_fence() returns trigger language plpgsql as $$
declare
    verdict record;
begin
    select * into verdict from judge(new.worker_id, array[new.deletion_job_id]);
    if pause_reason() = 'drift' then
        verdict.reason := 'deletion_paused';
    end if;
    if verdict.tenant is distinct from new.tenant_key or verdict.reason is not null then
        perform refuse('FenceRefused', 'no fence: ' || coalesce(verdict.reason::text, 'stale'));
    end if;
    insert into fence_owners select distinct new.token, unnest(verdict.others);
    return new;
end $$;
