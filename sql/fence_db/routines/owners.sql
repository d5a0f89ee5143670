-- Whose file is it?

-- Indexes store the results of tenant_name and path_key. So neither may call a function of ours,
-- and a change in what one returns needs a new name for it and for its indexes.

create or replace function tenant_name(login text) returns text
language sql immutable strict parallel safe as $$
    select lower(
        regexp_replace(login, '^[\s\u00a0\u200b\ufeff]+|[\s\u00a0\u200b\ufeff]+$', '', 'g')
    )
$$;

-- Equal for all spellings of one path. A collision can only keep a file.
create or replace function path_key(path text) returns bigint
language plpgsql immutable strict parallel safe as $$
declare
    spelling text := '/' || path || '/';
    longer text;
begin
    while (spelling like '%//%' or spelling like '%/.%') and spelling is distinct from longer loop
        longer := spelling;
        spelling := pg_catalog.regexp_replace(spelling, '/(\.?/)+', '/', 'g');
        spelling := pg_catalog.regexp_replace(spelling, '/(?!\.\./)[^/]+/\.\./', '/');
    end loop;
    return pg_catalog.hashtextextended(spelling, 0);
end $$;

create or replace function known_tenants() returns setof text language sql stable as $$
    select tenant_name(account_login) from installations union select tenant from former_names
$$;

-- Every name under which a hold reaches this repository's files.
create or replace function names_of(installation text, repository text) returns setof text
language sql stable as $$
    select tenant_name(account_login) from installations where id = installation
    union all
    select tenant from former_names where subject_id = any(array[installation, repository])
$$;

-- Who has a claim on a path: by a job that has not erased it yet, or by an artifact.
create or replace function claims_on(path bigint)
returns table (installation text, repository text, live boolean) language sql stable as $$
    select installation_id, repository_id, false from artifact_deletion_jobs
    where path_key(storage_path) = path and deletion_outcome is null
    union all
    select installation_id, repository_id, false from former_claims where path_key = path
    union all
    select (select installation_id from repositories where id = run.repository_id),
        run.repository_id, true
    from artifacts artifact
    cross join lateral (
        select repository_id from release_runs where id = artifact.run_id offset 0
    ) run
    where path_key(artifact.storage_path) = path
$$;

-- Each unresolved fence, once for each tenant whose hold it delays.
create or replace function open_fences() returns table (tenant text, started_at timestamptz)
language sql stable as $$
    select tenant_key, started_at from artifact_unlink_fences where settled_at is null
    union all
    select owner.tenant, fence.started_at from fence_owners owner
    cross join lateral (
        select started_at from artifact_unlink_fences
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

-- A hold names a login. When files pass to another login, their former one is recorded, so that a
-- hold under it still reaches them.
create or replace function guard_owner_change() returns trigger language plpgsql as $$
declare
    leaving text[];
    arriving text[];
    locked boolean;
begin
    perform require_fresh_snapshots();
    if tg_table_name = 'installations' then
        leaving := array(select names_of(old.id, null));
        arriving := array[tenant_name(new.account_login)];
    elsif tg_table_name = 'repositories' then
        leaving := array(select names_of(old.installation_id, old.id));
        arriving := array(select names_of(new.installation_id, null));
    else
        leaving := array(
            select names_of(installation_id, id) from repositories where id = old.repository_id
        );
        arriving := array(
            select names_of(installation_id, id) from repositories where id = new.repository_id
        );
    end if;

    select bool_and(pg_try_advisory_xact_lock(boardreadyops_hold_unlink_lock_key(tenant)))
    into locked from unnest(leaving || arriving) tenant;
    if not locked or exists (select from open_fences() where tenant = any(leaving || arriving)) then
        perform refuse(
            'OwnerFenced',
            'the owner cannot change while an unlink is unresolved or a hold is being placed; '
            'try again'
        );
    end if;

    insert into former_names (subject_id, tenant)
    select case
            when tg_table_name = 'release_runs' then to_jsonb(new) ->> 'repository_id' else old.id
        end, tenant
    from (select distinct unnest(leaving)) names (tenant)
    where tg_op = 'UPDATE' or exists (select from former_claims where installation_id = old.id);
    return coalesce(new, old);
end $$;

create or replace function named_elsewhere(path bigint, run text) returns setof boolean
language sql stable as $$
    select true from artifacts where path_key(storage_path) = path and run_id <> run
    union all
    select true from artifact_deletion_jobs
    where path_key(storage_path) = path and release_run_id <> run and deletion_outcome is null
$$;

-- When an artifact's row goes while another run still names its file, the application queues no
-- job. Its tenant is recorded here, so that its holds apply when the other run's job comes.
create or replace function remember_claim() returns trigger language plpgsql as $$
declare
    path bigint := path_key(old.storage_path);
begin
    if exists (select from named_elsewhere(path, old.run_id)) then
        insert into former_claims
        select path, installation_id, id from repositories
        where id = (select repository_id from release_runs where id = old.run_id)
        on conflict do nothing;
    end if;
    return coalesce(new, old);
end $$;

-- The same for a cascade. By the time it reaches an artifact, the rows that name its tenant
-- are gone.
create or replace function remember_parents_claims() returns trigger language plpgsql as $$
begin
    insert into former_claims
    select path, installation_id, repository_id
    from (
        select id, repository_id from release_runs
        where tg_table_name = 'release_runs' and id = old.id
        union all
        select id, repository_id from release_runs
        where tg_table_name = 'repositories' and repository_id = old.id
        union all
        select run.id, repository_id
        from repositories join release_runs run on repository_id = repositories.id
        where tg_table_name = 'installations' and installation_id = old.id
    ) run,
    lateral (select installation_id from repositories where id = run.repository_id) repository,
    lateral (
        select path_key(storage_path) from artifacts where run_id = run.id
        union
        select path_key(storage_path) from artifact_deletion_jobs
        where release_run_id = run.id and deletion_outcome is null
    ) files (path)
    where exists (select from named_elsewhere(path, run.id))
    on conflict do nothing;
    return old;
end $$;

-- A new artifact or job on a fenced path would be an owner that the fence does not know.
create or replace function guard_artifact_path() returns trigger language plpgsql as $$
declare
    path bigint := path_key(new.storage_path);
begin
    perform require_fresh_snapshots();
    perform pg_advisory_xact_lock_shared(path_lock(path));
    if exists (
        select from artifact_deletion_jobs job
        where path_key(job.storage_path) = path and exists (select from is_fenced(job.id) offset 0)
    ) then
        perform refuse('PathFenced', 'this storage path is being erased; store the file elsewhere');
    end if;
    return new;
end $$;
