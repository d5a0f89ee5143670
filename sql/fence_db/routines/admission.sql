-- Which jobs may be fenced, and fencing them. This is the one place that decides.

-- Maps each tenant that keeps its files from a fence to the weightiest reason.
create or replace function tenant_deferrals(tenants text[], busy text[]) returns jsonb
language plpgsql as $$
begin
    return (
        select jsonb_object_agg(tenant, reason) from (
            select tenant, min(reason) as reason from (
                select tenant, reason::deferral from protections(tenants)
                union all
                -- A fence that is merely slow should not put its tenant's queue off for long.
                select tenant, case
                    when started_at < now() - 5 * hold_wait() then 'unresolved_fence'
                    else 'tenant_busy'
                end::deferral
                from open_fences()
                where tenant = any(tenants) and started_at < (select clock_timestamp() - hold_wait())
                union all
                select unnest(busy), 'tenant_busy'
                union all
                -- No hold could reach an owner that has never had a login.
                select ' ' || id, 'tenant_unknown' from installations
                where id = any(array(select substr(owner, 2) from unnest(tenants) owner))
                    and tenant_name(account_login) = '' and not exists (select from logins_of(id))
            ) reasons (tenant, reason) group by tenant
        ) weightiest
    );
end $$;

-- Locks the jobs that `worker` has leased, and then their paths. A job has a row for each key.
create or replace function lock_jobs(worker text, job_ids text[], lease timestamptz)
returns candidate[] language plpgsql as $$
declare
    locked text[];
    jobs candidate[];
    busy bigint[];
begin
    locked := array(
        select id from artifact_deletion_jobs
        where id = any(job_ids) and lease_owner = worker and lease_expires_at > clock_timestamp()
            and lease_expires_at = coalesce(lease, lease_expires_at)
        for update skip locked
    );
    jobs := array(
        select (
            id, storage_path, key, installation_id, repository_id, release_run_id,
            case
                when storage_driver <> 'local' then 'unsupported_storage_driver'
                when number >= most_keys() then 'storage_path_still_referenced'
                when not try_export_lock(storage_path) then 'tenant_busy'
            end,
            null, null
        )::candidate
        from artifact_deletion_jobs, lateral (
            select key, row_number() over () from file_keys(storage_path) key
        ) keys (key, number)
        where id = any(locked) and not exists (select from is_fenced(id) offset 0)
    );
    busy := lock_paths(jobs);
    if busy <> '{}' then
        jobs := array(
            select (
                id, path, key, installation, repository, run,
                least(reason, case when key = any(busy) then 'tenant_busy'::deferral end),
                null, null
            )::candidate from unnest(jobs)
        );
    end if;
    return jobs;
end $$;

-- A claim's names and installations, as try_owner takes them.
create or replace function owners_of(installation text, repository text) returns setof text
language sql stable as $$
    select * from names_of(installation, repository)
    union all
    select ' ' || home from linked_homes(installation, repository) home
$$;

-- Maps each key to its owners. A live artifact keeps its file whoever owns it. One statement reads
-- both, or an artifact that is deleted in between would be seen by neither.
create or replace function read_claims(jobs candidate[], out owners jsonb, out live bigint[])
language plpgsql as $$
begin
    with paths as (select distinct key from unnest(jobs))
    select (
        select jsonb_object_agg(key, names) from (
            select key, array_agg(distinct name) as names
            from (
                select installation, repository, array_agg(distinct key) as keys
                from paths, claims_on(key) claim where not claim.live
                group by installation, repository
            ) homes, owners_of(installation, repository) name, unnest(keys) key
            group by key
        ) files
    ), array(
        select key from paths
        where exists (select from artifacts where file_key(storage_path) = key offset 0)
    ) into owners, live;
end $$;

-- Takes every lock that a fence needs, and judges each job that `worker` has leased. Where
-- `reason` is null, the job may be fenced in this transaction, for `tenant` and `others`. Otherwise
-- `blocker` is the tenant that it waits for, if it waits for one.
create or replace function judge(worker text, job_ids text[], lease timestamptz default null)
returns table (job_id text, path text, reason deferral, blocker text, tenant text, others text[])
language plpgsql as $$
#variable_conflict use_column
declare
    jobs candidate[];
    wanted text[];
    tried text[] := '{}';
    busy text[] := '{}';
    owners jsonb;
    live bigint[];
    deferrals jsonb;
    for_all deferral;
begin
    perform take_turn();
    perform commit_durably();
    jobs := lock_jobs(worker, job_ids, lease);

    -- The owners count only if they were read with all their locks already taken.
    wanted := array(
        select distinct name
        from (select distinct installation, repository from unnest(jobs)) homes,
            owners_of(installation, repository) name
    );
    loop
        busy := busy || array(select name from unnest(wanted) name where not try_owner(name));
        tried := tried || wanted;
        select * into owners, live from read_claims(jobs);
        wanted := array(
            select jsonb_array_elements_text(value) from jsonb_each(owners)
            except select unnest(tried)
        );
        exit when wanted = '{}';
    end loop;

    deferrals := tenant_deferrals(tried, busy);
    -- Drift is not checked again: the claim just did, and no lock stops a later change.
    for_all := case when latched_pause() is not null then 'deletion_paused' end;
    return query
    select job.id, min(job.path),
        least(for_all, min(job.reason), min(own.reason), min((deferrals ->> name)::deferral)),
        (array_agg(name order by (deferrals ->> name)::deferral))[1],
        min(own.tenant),
        array_agg(distinct name) filter (where name <> own.tenant and not starts_with(name, ' '))
    from unnest(jobs) job
    cross join lateral (
        select lower(account_login) as tenant, case
            when tenant_name(account_login) = '' or length(account_login) > 256
                then 'tenant_unknown'
            when job.key = any(live) then 'storage_path_still_referenced'
        end::deferral as reason
        from installations where id = job.installation offset 0
    ) own
    left join jsonb_array_elements_text(owners -> job.key::text) name on true
    group by job.id;
end $$;

-- While this is on, the fence table's trigger does not judge each job again.
create or replace function declare_judged(judged boolean) returns void language sql as $$
    select set_config(
        'deletion_cutover.judged', case when judged then pg_current_xact_id()::text else '' end,
        true
    )
$$;

-- `tokens` maps job ids to fence tokens, and `findings` to what the worker saw amiss with their
-- files. The result has a row for each job that was fenced (with its path) or turned down (with the
-- reason). The application's begin writes each fence, so that its later migrations' checks apply.
create or replace function begin_batch(
    worker text, lease timestamptz, tokens jsonb, marked_volume uuid, witnessed bigint,
    findings jsonb default '{}'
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
    ), set_aside as (
        select weigh_findings(
            jsonb_object_agg(job_id, findings -> job_id) filter (where reason is null)
        ) || weigh_doubts(array_agg(job_id), findings) as causes
        from judged
    ), answered as materialized (
        select job_id, path, blocker, others, token, case
            when reason is not null then reason::text
            when causes ? job_id then causes ->> job_id
            when boardreadyops_begin_artifact_unlink(job_id, worker, token) = 'authorized' then null
            else 'begin_refused'
        end as reason from judged, set_aside
    ), shared as (
        insert into fence_owners select token, unnest(others) from answered where reason is null
    )
    select job_id, path, null from answered where reason is null
    union all
    select unnest(ids), null, reason from (
        select reason, array_agg(job_id) as ids, unlock_paths(array_agg(job_id)),
            defer(worker, array_agg(job_id), reason, array_agg(blocker))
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
    insert into fence_owners select new.token, unnest(verdict.others);
    return new;
end $$;
