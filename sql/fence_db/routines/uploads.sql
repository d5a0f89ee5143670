-- An upload can go astray: beneath a mount that was down, or onto a volume that was being copied.
-- Its absence then proves nothing. So each new artifact is *unseen* until a worker has seen its
-- file, and only the job of a seen one completes as `missing` by itself.
--
-- Workers look once for each, in the order of upload. One that they pass by stays unseen, such as a
-- row that is backdated or commits late. Older artifacts that they have not reached count as unseen.

-- A file of the last minute may not show on every node yet. Before the first search, nobody knows
-- which mounts a look would go through.
create or replace function unchecked_uploads() returns table (
    id text, path text, bytes integer, uploaded_at timestamptz, layout_changed_at timestamptz
) language plpgsql as $$
#variable_conflict use_column
declare
    checked witness := (select witness from witness);
begin
    return query
    select id, storage_path, bytes, uploaded_at, checked.layout_changed_at from artifacts
    where uploaded_at between checked.checked_upload_at and now() - interval '1 minute'
        and (uploaded_at, id) > (checked.checked_upload_at, checked.checked_upload_id)
        and checked.surveyed = (select volume from state)
    order by uploaded_at, id limit 1000;
end $$;

create or replace function record_uploads(
    seen text[], unseen text[], last_at timestamptz, last_id text, layout_since timestamptz
) returns void language plpgsql as $$
begin
    perform from witness where layout_changed_at is not distinct from layout_since for update;
    if not found then
        return;
    end if;
    update witness set checked_upload_at = last_at, checked_upload_id = last_id
    where (checked_upload_at, checked_upload_id) < (last_at, last_id);
    delete from unseen_uploads where artifact_id = any(seen);
    insert into unseen_uploads select id from unnest(unseen) id
    where not exists (select from unseen_uploads where artifact_id = id offset 0);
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
end $$;

-- Of these jobs, whose files are absent, those that no erasure of the same content explains. A look
-- tells files apart only by size and time, so it may have seen another of that size instead.
create or replace function never_seen(job_ids text[]) returns setof text language sql stable as $$
    select id from artifact_deletion_jobs job, lateral (
        select bool_or(sha256 = artifact_sha256), bool_or(bytes = artifact_bytes)
        from erased_since(job)
    ) erased (same_content, same_size)
    where id = any(job_ids) and same_content is not true and (
        same_size
        or created_at < (select layout_changed_at from witness)
        or exists (select from unseen_uploads where artifact_id = job.artifact_id offset 0)
    )
$$;
