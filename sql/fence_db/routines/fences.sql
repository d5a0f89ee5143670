-- Reading the unresolved fences, and the one way to wait for them.

-- Each unresolved fence, once for each tenant whose hold it delays.
create or replace function open_fences()
returns table (token uuid, job_id text, tenant text, started_at timestamptz)
language sql stable as $$
    select token, deletion_job_id, tenant_key, started_at from artifact_unlink_fences
    where settled_at is null
    union all
    select owner.token, fence.deletion_job_id, owner.tenant, fence.started_at
    from fence_owners owner cross join lateral (
        select deletion_job_id, started_at from artifact_unlink_fences
        where token = owner.token and outcome is null offset 0
    ) fence
$$;

-- For many jobs at once: NOT IN reads the open fences once. Calling is_fenced for each job would
-- read them all each time, once the statistics say that no fence is open.
create or replace function fenced_jobs() returns setof text language sql stable as $$
    select deletion_job_id from artifact_unlink_fences where settled_at is null
$$;

create or replace function is_fenced(job text) returns setof boolean language sql stable as $$
    select true from artifact_unlink_fences where deletion_job_id = job and settled_at is null
$$;

create or replace function fences_on(path bigint) returns setof uuid language sql stable as $$
    select token from artifact_deletion_jobs job, lateral (
        select token from artifact_unlink_fences
        where deletion_job_id = job.id and settled_at is null offset 0
    ) fence
    where file_key(storage_path) = path
$$;

-- Whether a hold under each of these names already waits for this fence.
create or replace function knows(fence uuid, names text[]) returns boolean language sql stable as $$
    select names <@ array(
        select tenant_key from artifact_unlink_fences where token = fence
        union all
        select tenant from fence_owners where token = fence
    )
$$;

-- A blank login is never known, since it may be getting its name at this very moment.
create or replace function knows_owners(fence uuid, installation text, repository text)
returns boolean language sql stable as $$
    select knows(fence, array(
        select * from names_of(installation, repository)
        union all
        select tenant_name(account_login) from installations
        where id in (installation, (select installation_id from repositories where id = repository))
    ))
$$;

create or replace function fenced_claims(job_id text)
returns table (installation text, repository text) language sql stable as $$
    select installation, repository
    from artifact_deletion_jobs, file_keys(storage_path) key, claims_on(key) where id = job_id
$$;

-- For fences that began before the guards did, or under an earlier release's.
create or replace function note_fence_owners() returns void language plpgsql as $$
begin
    insert into fence_owners
    select token, name
    from artifact_unlink_fences, fenced_claims(deletion_job_id),
        names_of(installation, repository) name
    where settled_at is null and name <> tenant_key
    on conflict do nothing;
end $$;

-- How long a hold, or a change of owner, waits for fences before it is refused.
create or replace function hold_wait() returns interval language sql immutable as $$
    select interval '2 seconds'
$$;

-- The caller has stopped new fences, so these can only drain. Says whether they did in time.
create or replace function await_fences(tokens uuid[]) returns boolean language plpgsql as $$
declare
    deadline timestamptz := clock_timestamp() + hold_wait();
begin
    while exists (select from artifact_unlink_fences where token = any(tokens) and outcome is null)
    loop
        if clock_timestamp() > deadline then
            return false;
        end if;
        perform pg_sleep(0.002);
    end loop;
    return true;
end $$;
