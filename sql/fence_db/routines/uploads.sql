-- An upload can go astray: beneath a mount that was down, or onto a volume that was being copied.
-- Its absence then proves nothing. So workers look once for each upload, and a job completes as
-- `missing` by itself only if its upload was seen.

-- The 15 minutes let every row that is as old commit first.
create or replace function unchecked_uploads() returns table (
    id text, path text, bytes integer, uploaded_at timestamptz, layout_changed_at timestamptz
) language plpgsql as $$
#variable_conflict use_column
declare
    checked witness := (select witness from witness);
begin
    return query
    select id, storage_path, bytes, uploaded_at, checked.layout_changed_at from artifacts
    where uploaded_at between checked.checked_upload_at and now() - interval '15 minutes'
        and (uploaded_at, id) > (checked.checked_upload_at, checked.checked_upload_id)
    order by uploaded_at, id limit 1000;
end $$;

create or replace function record_uploads(
    unseen text[], last_at timestamptz, last_id text, layout_since timestamptz
) returns void language plpgsql as $$
begin
    update witness set checked_upload_at = last_at, checked_upload_id = last_id
    where (checked_upload_at, checked_upload_id) < (last_at, last_id)
        and layout_changed_at is not distinct from layout_since;
    insert into unseen_uploads select unnest(unseen);
end $$;

-- The volume and its adopted mounts. What was seen in one layout may be hidden in another.
create or replace function layout() returns text language sql stable as $$
    select surveyed::text || array(select key from jsonb_each(parts) where value >= '0')::text
    from witness
$$;

create or replace function forget_sightings() returns void language plpgsql as $$
begin
    update witness set checked_upload_at = default, checked_upload_id = default,
        layout_changed_at = clock_timestamp();
    delete from unseen_uploads;
end $$;

-- Of these jobs, whose files are absent, those that no erasure of the same content explains.
create or replace function never_seen(job_ids text[]) returns setof text language sql stable as $$
    select id from artifact_deletion_jobs job
    where id = any(job_ids)
        and (
            created_at < (select layout_changed_at from witness)
            or exists (select from unseen_uploads where artifact_id = job.artifact_id offset 0)
        )
        and not exists (
            select from artifact_deletion_jobs
            where file_key(storage_path) = file_key(job.storage_path)
                and artifact_sha256 = job.artifact_sha256
                and deletion_outcome = 'deleted' and completed_at >= job.created_at
            offset 0
        )
$$;
