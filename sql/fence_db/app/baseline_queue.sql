-- The application's queue functions before 0104.

create function public.boardreadyops_claim_artifact_deletions(
    p_worker_id text, p_now timestamptz, p_lease_expires_at timestamptz, p_limit integer default 1
) returns table (
    deletion_job_id text, artifact_id text, installation_id text, repository_id text,
    release_run_id text, storage_driver text, storage_path text, deletion_reason text,
    attempt_count integer
) language plpgsql set search_path = pg_catalog, public as $$
#variable_conflict use_column
begin
    with lapsed as (
        update artifact_deletion_jobs
        set status = case when attempt_count < max_attempts then 'available' else 'dead_letter' end,
            completed_at = case when attempt_count >= max_attempts then p_now end,
            available_at = p_now, lease_owner = null, lease_expires_at = null,
            last_error_class = 'lease_expired', last_error_message = 'The lease ran out.'
        where id = any(array(
            select job.id from artifact_deletion_jobs job
            where job.status = 'leased' and job.lease_expires_at <= p_now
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
        order by job.available_at, job.created_at, job.id
        limit least(greatest(p_limit, 1), 100)
        for update skip locked
    ))
    returning id, artifact_id, installation_id, repository_id, release_run_id, storage_driver,
        storage_path, deletion_reason, attempt_count;
end $$;

create function public.boardreadyops_complete_artifact_deletion(
    p_deletion_job_id text, p_worker_id text, p_now timestamptz, p_outcome text
) returns text language plpgsql set search_path = pg_catalog, public as $$
declare
    job artifact_deletion_jobs;
begin
    update artifact_deletion_jobs
    set status = 'completed', completed_at = p_now, deletion_outcome = p_outcome,
        lease_owner = null, lease_expires_at = null,
        last_error_class = null, last_error_message = null
    where id = p_deletion_job_id and lease_owner = p_worker_id
        and p_outcome in ('deleted', 'missing')
    returning * into job;
    if not found then
        return 'stale';
    end if;

    insert into audit_events (
        installation_id, event_type, actor_id, subject_type, subject_id, repository_id,
        release_run_id, metadata, created_at
    ) values (
        job.installation_id, 'artifact.object.deleted', p_worker_id, 'artifact', job.artifact_id,
        job.repository_id, job.release_run_id,
        jsonb_build_object(
            'reason', job.deletion_reason, 'storageDriver', job.storage_driver,
            'attemptCount', job.attempt_count, 'itemType', job.artifact_kind,
            'scope', job.artifact_role, 'outcome', p_outcome, 'bytes', job.artifact_bytes,
            'sha256', job.artifact_sha256
        ), p_now
    );
    return 'completed';
end $$;

create function public.boardreadyops_fail_artifact_deletion(
    p_deletion_job_id text, p_worker_id text, p_now timestamptz, p_retry_at timestamptz,
    p_retryable boolean, p_error_class text, p_error_message text
) returns text language plpgsql set search_path = pg_catalog, public as $$
declare
    job artifact_deletion_jobs;
    retry boolean;
begin
    select * into job from artifact_deletion_jobs
    where id = p_deletion_job_id and lease_owner = p_worker_id for update;
    if not found then
        return 'stale';
    end if;

    retry := p_retryable and job.attempt_count < job.max_attempts;
    update artifact_deletion_jobs
    set status = case when retry then 'available' else 'dead_letter' end,
        available_at = case when retry then p_retry_at else available_at end,
        completed_at = case when retry then null else p_now end,
        lease_owner = null, lease_expires_at = null,
        last_error_class = left(p_error_class, 100),
        last_error_message = left(p_error_message, 1000)
    where id = job.id;
    if retry then
        return 'retry';
    end if;

    insert into audit_events (
        installation_id, event_type, actor_id, subject_type, subject_id, repository_id,
        release_run_id, metadata, created_at
    ) values (
        job.installation_id, 'artifact.object.deletion_failed', p_worker_id, 'artifact',
        job.artifact_id, job.repository_id, job.release_run_id,
        jsonb_build_object(
            'reason', job.deletion_reason, 'storageDriver', job.storage_driver,
            'attemptCount', job.attempt_count, 'itemType', job.artifact_kind,
            'scope', job.artifact_role, 'errorClass', left(p_error_class, 100)
        ), p_now
    );
    return 'dead_letter';
end $$;
