-- A worker's steps up to the unlink. Each takes a whole batch, and is one transaction.

create or replace function declare_worker(worker text) returns void language sql as $$
    select set_config('deletion_cutover.worker', worker, true)
$$;

-- False once a later migration has replaced the function, or where 0104 was not ours.
create or replace function is_stock(routine text) returns boolean language sql stable as $$
    select exists (
        select from pg_proc, state
        where pg_proc.oid = to_regproc(routine) and md5(prosrc) = any(stock_functions)
    )
$$;

-- A deferral costs no attempt. Only another driver's job, which can never run, is given up.
create or replace function defer(worker text, job_ids text[], reason deferral) returns void
language plpgsql as $$
declare
    delay interval := case reason
        when 'unlink_not_attempted' then interval '0'
        when 'tenant_busy' then interval '1 second'
        when 'begin_refused' then interval '1 minute'
        when 'unresolved_fence' then
            (select least(now() - min(started_at), interval '5 minutes') from open_fences())
        else interval '30 minutes'
    end;
begin
    if reason = 'unsupported_storage_driver' then
        perform boardreadyops_fail_artifact_deletion(
            id, worker, now(), now(), false, reason::text, 'Only local files are erased.'
        ) from unnest(job_ids) id;
        return;
    end if;
    update artifact_deletion_jobs
    set status = 'available', available_at = clock_timestamp() + delay,
        lease_owner = null, lease_expires_at = null, attempt_count = greatest(attempt_count - 1, 0),
        last_error_class = reason, last_error_message = 'Deferred. The file was not touched.'
    where id = any(job_ids) and lease_owner = worker;
end $$;

-- `lease` names this claim, so that a begin delayed on the wire cannot fence a later one's jobs.
create or replace function claim_batch(worker text, size integer)
returns table (job_id text, installation text, lease timestamptz) language plpgsql as $$
declare
    claimed integer := 100;
begin
    perform require_fresh_snapshots();
    if pause_reason() is not null then
        return;
    end if;
    perform declare_worker(worker);
    -- Losing a lease in a crash is harmless, and the fence's commit flushes it anyway.
    set local synchronous_commit = off;
    perform pg_advisory_xact_lock(claim_lock());
    -- The audit row of a moved job's dead letter would fail this claim, and every later one.
    perform defer(lease_owner, array[id], 'owner_changed') from (
        select lease_owner, id from artifact_deletion_jobs job
        where status = 'leased' and lease_expires_at <= now()
            and job.id not in (select * from fenced_jobs())
            and not exists (select from at_home(installation_id, repository_id, release_run_id))
        for update skip locked
    ) moved;
    lease := clock_timestamp() + interval '120 seconds';
    while size > 0 and claimed = 100 loop
        return query select deletion_job_id, installation_id, lease
        from boardreadyops_claim_artifact_deletions(worker, now(), lease, size);
        get diagnostics claimed = row_count;
        size := size - claimed;
    end loop;
end $$;

-- `tokens` maps job ids to fence tokens. The result has a row for each job that was fenced (with
-- its path) or turned down (with the reason).
create or replace function begin_batch(
    worker text, lease timestamptz, tokens jsonb, marked_volume uuid
) returns table (job_id text, path text, reason text) language plpgsql as $$
#variable_conflict use_column
declare
    stock boolean := is_stock('boardreadyops_begin_artifact_unlink');
begin
    perform take_turn();
    if marked_volume is distinct from (select volume from state) then
        perform refuse('WrongVolume', 'the database knows another storage volume', 'B4403');
    end if;

    -- Judged here once for all, so the fence table's trigger need not do it for each.
    perform set_config('deletion_cutover.judged', pg_current_xact_id()::text, true);
    return query
    with judged as materialized (
        select *, (tokens ->> job_id)::uuid as token
        from judge(worker, array(select jsonb_object_keys(tokens)), lease)
    ), answered as materialized (
        select job_id, path, tenant, others, token, case
            when reason is not null or stock then reason
            when boardreadyops_begin_artifact_unlink(job_id, worker, token) = 'authorized' then null
            else 'begin_refused'
        end as reason from judged
    ), fenced as (
        -- The stock begin checks nothing that judge has not, so this is all that it would do.
        insert into artifact_unlink_fences (token, deletion_job_id, tenant_key, worker_id)
        select token, job_id, tenant, worker from answered where reason is null and stock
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
    perform set_config('deletion_cutover.judged', '', true);
end $$;

-- Returns leases that have no fence: `job_ids` of one claim, or all of them after a claim whose
-- answer was lost. The turn lets a begin that is still running end first.
create or replace function give_back(
    worker text, lease timestamptz, reason deferral, job_ids text[]
) returns void language plpgsql as $$
begin
    if lease is null then
        perform pg_advisory_xact_lock(claim_lock());
    end if;
    perform take_turn();
    perform defer(worker, array(
        select id from artifact_deletion_jobs job
        where status = 'leased' and lease_owner = worker
            and (lease is null or lease_expires_at = lease and id = any(job_ids))
            and job.id not in (select * from fenced_jobs())
        for update skip locked
    ), reason);
end $$;
