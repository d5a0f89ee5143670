-- Taking back the record of an erasure, when the file is on the volume after all: a backup was put
-- back, or a subtree that was taken for missing has returned.

-- The erased jobs on these paths, unless an artifact or a later job expects their content there.
create or replace function erased_at(paths text[]) returns table (
    job_id text, installation text, lease timestamptz, path text, bytes integer, sha256 text,
    queued_at float8, in_trial boolean, doubted_times float8[]
) language plpgsql as $$
begin
    return query
    select id, installation_id, lease_expires_at, present, artifact_bytes, artifact_sha256,
        date_part('epoch', created_at), (select is_trial()), null::float8[]
    from unnest(paths) present, file_key(present) key, lateral (
        select *, max(created_at) filter (
            where deletion_outcome is null and last_error_class is distinct from 'file_returned'
        ) over (partition by artifact_sha256) as last_expected_at
        from artifact_deletion_jobs
        where file_key(storage_path) = key and path_key(storage_path) = path_key(present)
            and storage_driver = 'local'
    ) job
    where deletion_outcome is not null and last_expected_at > completed_at is not true
        and not exists (
            select from artifacts
            where file_key(storage_path) = key and lower(artifacts.sha256) = artifact_sha256
            offset 0
        );
end $$;

-- They become dead letters, since someone may have wanted the files back. Their owners return too.
create or replace function reopen(worker text, job_ids text[]) returns integer
language plpgsql as $$
declare
    events owed_audit[];
    paths text[];
begin
    with reopened as (
        update artifact_deletion_jobs job
        set status = 'dead_letter', completed_at = now(), deletion_outcome = null,
            last_error_class = 'file_returned',
            last_error_message = 'The file was recorded as erased, and is on the volume.'
        where id = any(array(
            select id from artifact_deletion_jobs
            where id = any(job_ids) and deletion_outcome is not null
                and id not in (select * from fenced_jobs())
            for update skip locked
        ))
        returning job_event(
            job, gen_random_uuid()::text, 'artifact.deletion_job.reopened', false, worker,
            jsonb_build_object('errorClass', last_error_class)
        ) as event, storage_path
    )
    select coalesce(array_agg(event), '{}'), array_agg(storage_path) into events, paths from reopened;
    with revived as (
        delete from ended_claims
        where path_key = any(array(select own_keys(path) from unnest(paths) path)) returning *
    )
    insert into former_claims select * from revived;
    perform audit(events);
    return cardinality(events);
end $$;
