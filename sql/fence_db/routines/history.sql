-- Remembering who owned a file. Each table records only the link that it loses: an installation its
-- name, a repository its installation, and a run, an artifact or a job its paths. So the order of
-- rows, statements and cascades does not matter.

create or replace function remember_name() returns trigger language plpgsql as $$
begin
    insert into former_names (subject_id, tenant)
    select old.id, tenant_name(old.account_login)
    where tenant_name(old.account_login) not in ('', coalesce(tenant_name(new.account_login), ''))
    except select subject_id, tenant from former_names where subject_id = old.id;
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

-- No row if the run has gone in the same cascade. Its own trigger has then recorded the claim.
create or replace function artifact_claims(path text, run text) returns setof former_claims
language sql stable as $$
    select file_key(path), null, repository_id from release_runs where id = run
$$;

create or replace function job_claims(job artifact_deletion_jobs) returns setof former_claims
language sql stable as $$
    select file_key(job.storage_path), job.installation_id, repository from (
        select job.repository_id
        union
        select repository_id from release_runs where id = job.release_run_id
    ) its (repository)
    where job.deletion_outcome is null
$$;

create or replace function run_claims(run text, repository text) returns setof former_claims
language sql stable as $$
    select file_key(storage_path), null, repository from artifacts where run_id = run
    union
    select file_key(storage_path), null, repository from artifact_deletion_jobs
    where release_run_id = run and deletion_outcome is null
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
begin
    perform remember(array(
        select claim from (
            select distinct claim from gone, artifact_claims(storage_path, run_id) claim
        ) claims
        where not exists (
            select from artifact_deletion_jobs
            where file_key(storage_path) = (claim).path_key and deletion_outcome is null
                and repository_id = (claim).repository_id
            offset 0
        )
    ));
    return null;
end $$;

create or replace function remember_jobs() returns trigger language plpgsql as $$
begin
    perform remember(array(select claim from gone, job_claims(gone) claim));
    return null;
end $$;

-- Before a cascade takes the run's artifacts, which name no repository themselves.
create or replace function remember_run() returns trigger language plpgsql as $$
begin
    perform remember(array(select run_claims(old.id, old.repository_id)));
    return coalesce(new, old);
end $$;

-- A truncation fires no row's trigger, and that of any parent truncates these tables too.
create or replace function remember_everything() returns trigger language plpgsql as $$
begin
    perform note_names();
    insert into former_homes select id, installation_id from repositories on conflict do nothing;
    if tg_table_name = 'artifacts' then
        insert into former_claims
        select distinct claim.* from artifacts, artifact_claims(storage_path, run_id) claim;
    else
        insert into former_claims
        select distinct claim.* from artifact_deletion_jobs job, job_claims(job) claim;
    end if;
    return null;
end $$;

-- Ownership ends with the file. On a volume that heeds case, a key may stand for another file too.
create or replace function forget_claims(erased text[]) returns void language plpgsql as $$
begin
    delete from former_claims former
    where path_key = any(array(select file_key(path) from unnest(erased) path))
        and not exists (select from artifacts where file_key(storage_path) = former.path_key);
end $$;
