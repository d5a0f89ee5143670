-- Begin also yields to an export that is copying the file.

create table artifact_export_copy_reservations (
    id text primary key default gen_random_uuid()::text,
    storage_path text not null,
    released_at timestamptz
);
create index on artifact_export_copy_reservations (storage_path) where released_at is null;

create function boardreadyops_artifact_path_lock_key(p_path text) returns bigint
language sql immutable strict parallel safe
return hashtextextended('boardreadyops/artifact-path/v1:' || p_path, 0);

create or replace function boardreadyops_begin_artifact_unlink(
    p_job_id text, p_worker_id text, p_token uuid
) returns text language plpgsql set search_path = pg_catalog, public set lock_timeout = '5s' as $$
declare
    tenant text;
    job artifact_deletion_jobs;
    kept_for text;
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        raise 'holds and fences need READ COMMITTED' using errcode = 'B4402';
    end if;
    select lower(account_login) into tenant from installations
    where id = (select installation_id from artifact_deletion_jobs where id = p_job_id);
    if not found then
        return 'stale';
    end if;
    perform pg_advisory_xact_lock(boardreadyops_hold_unlink_lock_key(tenant));
    select * into job from artifact_deletion_jobs where id = p_job_id for update;
    perform pg_advisory_xact_lock(boardreadyops_artifact_path_lock_key(job.storage_path));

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
        kept_for := 'legal_hold';
    elsif exists (
        select from artifact_export_copy_reservations
        where storage_path = job.storage_path and released_at is null
    ) then
        kept_for := 'export_copy_in_progress';
    else
        insert into artifact_unlink_fences (token, deletion_job_id, tenant_key, worker_id)
        values (p_token, p_job_id, tenant, p_worker_id);
        return 'authorized';
    end if;
    update artifact_deletion_jobs
    set status = 'available', available_at = clock_timestamp() + interval '30 minutes',
        lease_owner = null, lease_expires_at = null, attempt_count = greatest(attempt_count - 1, 0),
        last_error_class = kept_for, last_error_message = 'The file is kept for now.'
    where id = p_job_id;
    return 'held';
end $$;
