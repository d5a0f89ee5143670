-- Remembering who owned a file. Each table records only the link that it loses: an installation its
-- name, a repository its installation, a run its repository, and an artifact or a job its path. So
-- the order of rows, statements and cascades does not matter.

create or replace function add_names(subjects text[], names text[]) returns void
language sql as $$
    insert into former_names (subject_id, tenant)
    select distinct subject, name from unnest(subjects) subject, unnest(names) name
    where name <> '' and not exists (
        select from former_names where tenant = name and subject_id = subject offset 0
    )
$$;

-- A rename reaches only an account's live installation, but the earlier ones are its too. And the
-- names that they shared by having one login must outlast it.
create or replace function remember_name() returns trigger language plpgsql as $$
declare
    names text[];
    others text[];
begin
    if tenant_name(old.account_login) is distinct from tenant_name(new.account_login) then
        names := array(select logins_of(old.id));
        others := array(select namesakes_of(old.id) except select old.id);
        perform add_names(others, array[tenant_name(new.account_login)]);
        perform add_names(
            old.id || array(select installations_named(tenant_name(old.account_login))), names
        );
    end if;
    return coalesce(new, old);
end $$;

create or replace function remember_home() returns trigger language plpgsql as $$
begin
    insert into former_homes
    select old.id, old.installation_id
    where old.installation_id is distinct from new.installation_id
    on conflict do nothing;
    return coalesce(new, old);
end $$;

create or replace function remember_run() returns trigger language plpgsql as $$
begin
    insert into former_runs
    select old.id, old.repository_id where old.repository_id is distinct from new.repository_id
    on conflict do nothing;
    return coalesce(new, old);
end $$;

create or replace function artifact_claims(path text, run text) returns setof former_claims
language sql stable as $$
    select key, null, repository from own_keys(path) key, repositories_of(run) repository
$$;

create or replace function job_claims(path text, installation text, repository text, run text)
returns setof former_claims language sql stable as $$
    select key, installation, its_repository from own_keys(path) key,
        (select repository union select * from repositories_of(run)) its (its_repository)
$$;

create or replace function remember(claims former_claims[]) returns void language plpgsql as $$
begin
    insert into former_claims
    select * from (select distinct * from unnest(claims)) claim
    where not exists (
        select from former_claims known
        where known.path_key = claim.path_key and known.repository_id = claim.repository_id
            and known.installation_id is not distinct from claim.installation_id
        offset 0
    );
end $$;

-- As a rule the same statement has queued a job, which is claim enough.
create or replace function remember_artifacts() returns trigger language plpgsql as $$
declare
    claims former_claims[];
begin
    with artifact as (
        select id, storage_path, run_id, uploaded_at, is_claim from gone left join lateral (
            select (storage_path, release_run_id) = (gone.storage_path, gone.run_id)
                and deletion_outcome is null
            from artifact_deletion_jobs where artifact_id = gone.id offset 0
        ) job (is_claim) on true
    ), not_reached as (
        insert into unseen_uploads select id from artifact
        where is_claim is not null and uploaded_at >= (select checked_upload_at from witness)
    )
    select array_agg(claim) into claims
    from artifact, artifact_claims(storage_path, run_id) claim where is_claim is not true;
    perform remember(claims);
    return null;
end $$;

create or replace function remember_jobs() returns trigger language plpgsql as $$
begin
    perform remember(array(
        select claim from gone,
            job_claims(storage_path, gone.installation_id, gone.repository_id, release_run_id) claim
        where deletion_outcome is null
    ));
    return null;
end $$;

-- A truncation fires no row's trigger, and that of any parent truncates these tables too.
create or replace function remember_everything() returns trigger language plpgsql as $$
begin
    perform note_names();
    if tg_table_name = 'artifacts' then
        insert into former_claims
        select distinct claim.* from artifacts, artifact_claims(storage_path, run_id) claim;
    else
        insert into former_claims
        select distinct claim.* from artifact_deletion_jobs job,
            job_claims(storage_path, job.installation_id, job.repository_id, release_run_id) claim
        where deletion_outcome is null;
    end if;
    return null;
end $$;

-- Ownership ends with the file. But if it came back, a job that is still on its path would erase it
-- before any search had revived the claims. So there they last.
create or replace function end_claims(erased text[]) returns void language plpgsql as $$
declare
    awaited text[] := array(
        select path from unnest(erased) path where exists (
            select from artifact_deletion_jobs
            where file_key(storage_path) = file_key(path) and deletion_outcome is null offset 0
        )
    );
begin
    perform remember(array(
        select job_claims(storage_path, installation_id, repository_id, release_run_id)
        from unnest(awaited) path, lateral (
            select * from artifact_deletion_jobs
            where file_key(storage_path) = file_key(path) and completed_at = now() offset 0
        ) job
    ));
    with ended as (
        delete from former_claims where path_key = any(array(
            select path_key(path) from unnest(erased) path where path <> all(awaited)
        )) returning *
    )
    insert into ended_claims select * from ended;
end $$;
