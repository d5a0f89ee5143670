-- Migration 0104: the functions that the application and its later migrations know by name.
-- They need nothing from schema deletion_cutover.

create function public.boardreadyops_hold_unlink_lock_key(p_tenant text) returns bigint
language sql immutable strict parallel safe
return hashtextextended('boardreadyops/hold-unlink/v1:' || lower(p_tenant), 0);

create function public.boardreadyops_lock_unlink_tenant(p_tenant text) returns void
language plpgsql set search_path = pg_catalog, public set lock_timeout = '5s' as $$
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        raise 'holds and fences need READ COMMITTED' using errcode = 'B4402';
    end if;
    perform pg_advisory_xact_lock(boardreadyops_hold_unlink_lock_key(p_tenant));
end $$;

create function public.boardreadyops_begin_artifact_unlink(
    p_job_id text, p_worker_id text, p_token uuid
) returns text language plpgsql set search_path = pg_catalog, public as $$
declare
    tenant text;
    job artifact_deletion_jobs;
begin
    select lower(account_login) into tenant from installations
    where id = (select installation_id from artifact_deletion_jobs where id = p_job_id);
    if not found then
        return 'stale';
    end if;
    perform boardreadyops_lock_unlink_tenant(tenant);

    select * into job from artifact_deletion_jobs where id = p_job_id for update;
    if job.lease_owner is distinct from p_worker_id
        or job.lease_expires_at <= clock_timestamp()
        or job.storage_driver <> 'local'
        or not exists (
            select from installations
            where id = job.installation_id and lower(account_login) = tenant
        )
        or exists (
            select from artifact_unlink_fences
            where deletion_job_id = p_job_id and settled_at is null
        )
    then
        return 'stale';
    end if;

    if exists (select from legal_holds where active and lower(tenant_id) = tenant) then
        update artifact_deletion_jobs
        set status = 'available', available_at = clock_timestamp() + interval '30 minutes',
            lease_owner = null, lease_expires_at = null,
            attempt_count = greatest(attempt_count - 1, 0),
            last_error_class = 'legal_hold', last_error_message = 'A legal hold keeps this file.'
        where id = p_job_id;
        return 'held';
    end if;

    insert into artifact_unlink_fences (token, deletion_job_id, tenant_key, worker_id)
    values (p_token, p_job_id, tenant, p_worker_id);
    return 'authorized';
end $$;

create function public.boardreadyops_settle_artifact_unlink(
    p_job_id text, p_worker_id text, p_token uuid, p_outcome text
) returns text language plpgsql set search_path = pg_catalog, public as $$
begin
    if p_outcome is null or p_outcome not in ('deleted', 'missing', 'failed') then
        raise 'an outcome is deleted, missing or failed' using errcode = 'invalid_parameter_value';
    end if;
    update artifact_unlink_fences set settled_at = clock_timestamp(), outcome = p_outcome
    where token = p_token and deletion_job_id = p_job_id and worker_id = p_worker_id
        and outcome is null
        and (
            select deletion_outcome = p_outcome
                or p_outcome = 'failed' and status in ('available', 'dead_letter')
                and last_error_class is not null
            from artifact_deletion_jobs where id = p_job_id
        );
    return case when found then 'settled' else 'stale' end;
end $$;

create or replace function public.boardreadyops_claim_artifact_deletions(
    p_worker_id text, p_now timestamptz, p_lease_expires_at timestamptz, p_limit integer default 1
) returns table (
    deletion_job_id text, artifact_id text, installation_id text, repository_id text,
    release_run_id text, storage_driver text, storage_path text, deletion_reason text,
    attempt_count integer
) language plpgsql set search_path = pg_catalog, public as $$
#variable_conflict use_column
begin
    -- NOT IN reads the open fences once, into a hash. NOT EXISTS reads them all for each job once
    -- statistics say that there are none.
    with lapsed as (
        update artifact_deletion_jobs
        set status = case when attempt_count < max_attempts then 'available' else 'dead_letter' end,
            completed_at = case when attempt_count >= max_attempts then p_now end,
            available_at = p_now, lease_owner = null, lease_expires_at = null,
            last_error_class = 'lease_expired', last_error_message = 'The lease ran out.'
        where id = any(array(
            select job.id from artifact_deletion_jobs job
            where job.status = 'leased' and job.lease_expires_at <= p_now
                and job.id not in (
                    select deletion_job_id from artifact_unlink_fences where settled_at is null
                )
            for update skip locked
        ))
        returning *
    )
    insert into audit_events (
        installation_id, event_type, actor_id, subject_type, subject_id, repository_id,
        release_run_id, metadata, created_at
    )
    select installation_id, 'artifact.object.deletion_failed', p_worker_id, 'artifact',
        artifact_id, repository_id, release_run_id,
        jsonb_build_object(
            'reason', deletion_reason, 'storageDriver', storage_driver,
            'attemptCount', attempt_count, 'itemType', artifact_kind, 'scope', artifact_role,
            'errorClass', last_error_class
        ), p_now
    from lapsed where status = 'dead_letter';

    return query
    update artifact_deletion_jobs
    set status = 'leased', lease_owner = p_worker_id, lease_expires_at = p_lease_expires_at,
        attempt_count = attempt_count + 1, last_error_class = null, last_error_message = null
    where id = any(array(
        select job.id from artifact_deletion_jobs job
        where job.status = 'available' and job.available_at <= p_now
            and job.id not in (
                select deletion_job_id from artifact_unlink_fences where settled_at is null
            )
        order by job.available_at, job.created_at, job.id
        limit least(greatest(p_limit, 1), 100)
        for update skip locked
    ))
    returning id, artifact_id, installation_id, repository_id, release_run_id, storage_driver,
        storage_path, deletion_reason, attempt_count;
end $$;

create function public.boardreadyops_guard_legal_hold_admission() returns trigger
language plpgsql set search_path = pg_catalog, public as $$
begin
    if new.active then
        perform boardreadyops_lock_unlink_tenant(new.tenant_id);
        perform from artifact_unlink_fences
        where tenant_key = lower(new.tenant_id) and settled_at is null;
        if found then
            raise 'hold not placed: an unlink is unresolved' using errcode = 'B4401';
        end if;
    end if;
    return new;
end $$;

create function public.boardreadyops_guard_installation_while_unlinking() returns trigger
language plpgsql set search_path = pg_catalog, public as $$
declare
    names text[] := array[lower(old.account_login), lower(new.account_login)];
begin
    if names[1] is distinct from names[2] then
        perform boardreadyops_lock_unlink_tenant(least(names[1], names[2]));
        perform boardreadyops_lock_unlink_tenant(greatest(names[1], names[2]));
        perform from artifact_unlink_fences where tenant_key = any(names) and settled_at is null;
        if found then
            raise 'an unlink of this account is unresolved' using errcode = 'B4401';
        end if;
    end if;
    return coalesce(new, old);
end $$;

create function public.boardreadyops_guard_deletion_job_ownership() returns trigger
language plpgsql set search_path = pg_catalog, public as $$
begin
    if (
        old.artifact_id, old.installation_id, old.repository_id, old.release_run_id,
        old.storage_driver, old.storage_path
    ) is distinct from (
        new.artifact_id, new.installation_id, new.repository_id, new.release_run_id,
        new.storage_driver, new.storage_path
    ) and exists (
        select from artifact_unlink_fences where deletion_job_id = old.id and settled_at is null
    ) then
        raise 'the unlink of this job is unresolved' using errcode = 'B4401';
    end if;
    return coalesce(new, old);
end $$;

create function public.boardreadyops_guard_deletion_job_truncate() returns trigger
language plpgsql set search_path = pg_catalog, public as $$
begin
    if exists (select from artifact_unlink_fences where settled_at is null) then
        raise 'an unlink is unresolved' using errcode = 'B4401';
    end if;
    return null;
end $$;
