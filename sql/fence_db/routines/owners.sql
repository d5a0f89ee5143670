-- Whose file is it?
--
-- An artifact or an unfinished job is a *claim* on its path, and stays one after its row has gone,
-- until the file is erased. A file's owners are the installations that its claims' repositories are
-- or were in. A hold reaches them under every name that they have or had. See history.sql.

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

-- Some volumes ignore case. The path indexes store this expression.
create or replace function file_key(path text) returns bigint language sql immutable as $$
    select deletion_cutover.path_key(lower(path))
$$;

-- A former claim is kept under both, so that erasing `A` does not end a claim on `a`.
create or replace function own_keys(path text) returns setof bigint language sql immutable as $$
    select file_key(path)
    union all
    select path_key(path) where path <> lower(path)
$$;

-- Symlinks that lead to one another can give a file any number of paths.
create or replace function most_keys() returns integer language sql immutable as $$
    select 1000
$$;

-- The keys of every path to this file, through up to three symlinks.
create or replace function file_keys(path text) returns setof bigint language sql stable as $$
    select * from own_keys(path)
    union all (
        with recursive spelling (parts, links) as (
            select array_remove(array_remove(string_to_array(path, '/'), ''), '.'), 0
            union all
            select string_to_array(link, '/') || parts[n + 1:], links + 1
            from spelling, generate_series(0, cardinality(parts)) n, lateral (
                select link from symlinks
                where target_key = file_key(array_to_string(parts[:n], '/')) offset 0
            ) leading_there
            where links < 3
        )
        select file_key(array_to_string(parts, '/')) from spelling
        where links > 0 and exists (select from symlinks) limit most_keys()
    )
$$;

create or replace function repositories_of(run text) returns setof text language sql stable as $$
    select repository_id from release_runs where id = run
    union all
    select repository_id from former_runs where run_id = run
$$;

create or replace function claims_on(path bigint)
returns table (installation text, repository text, live boolean) language sql stable as $$
    select installation_id, repository, false
    from artifact_deletion_jobs, lateral (
        select repository_id union select * from repositories_of(release_run_id)
    ) its (repository)
    where file_key(storage_path) = path and deletion_outcome is null
    union all
    select installation_id, repository_id, false from former_claims where path_key = path
    union all
    select null, repository, true
    from artifacts
    left join lateral (select * from repositories_of(run_id) offset 0) its (repository) on true
    where file_key(storage_path) = path
$$;

-- The installations that own a claim. Either argument may be null.
create or replace function homes_of(installation text, repository text) returns setof text
language sql stable as $$
    select installation where installation is not null
    union select installation_id from repositories where id = repository
    union select installation_id from former_homes where repository_id = repository
$$;

create or replace function installations_named(name text) returns setof text
language sql stable as $$
    select id from installations where tenant_name(account_login) = name and name <> ''
$$;

-- Installations with one login are one account's, so each has the others' former logins too.
create or replace function logins_of(subject text) returns setof text language sql stable as $$
    select name from (
        select (select tenant_name(account_login) from installations where id = subject) offset 0
    ) present (login), lateral (
        -- One that is uninstalled or blank may have missed a rename back to this login.
        select array(
            select subject_id from former_names earlier where earlier.tenant = login and (
                select suspended_at is not null or tenant_name(account_login) = ''
                from installations where id = earlier.subject_id
            )
        ) offset 0
    ) unheard (ids), lateral (
        select login
        union all
        select tenant_name(account_login) from installations where id = any(ids)
        union all
        select tenant from former_names
        where subject_id = any(subject || ids || array(select installations_named(login)))
    ) its (name)
    where name <> ''
$$;

-- Every name under which a hold reaches a claim.
create or replace function names_of(installation text, repository text) returns setof text
language sql stable as $$
    select name from (
        select * from linked_homes(installation, repository)
        -- 0.1.0 recorded a transfer as a former name of the repository.
        union all select repository
    ) owner (subject), logins_of(subject) name
$$;

-- Those that have this login, or had it and may have missed a rename: they are uninstalled, blank,
-- or were left behind by a namesake's rename, which makes their own login a former one. Any other
-- would have been renamed along, so it is another account's.
create or replace function installations_once_named(name text) returns setof text
language sql stable as $$
    select * from installations_named(name)
    union
    select subject_id from former_names where tenant = name and not exists (
        select from installations account, tenant_name(account_login) login
        where account.id = subject_id and suspended_at is null and login <> ''
            and not exists (
                select from former_names own where (own.subject_id, own.tenant) = (account.id, login)
            )
        offset 0
    )
$$;

-- Those that get a new login along with this installation. A blank one stands for those it had.
create or replace function namesakes_of(installation text) returns setof text
language sql stable as $$
    select namesake
    from installations this, logins_of(installation) name, installations_once_named(name) namesake
    where this.id = installation and tenant_name(this.account_login) in ('', name)
$$;

create or replace function known_tenants() returns setof text language sql stable as $$
    select tenant_name(account_login) from installations union select tenant from former_names
$$;

create or replace function is_known(name text) returns boolean language sql stable as $$
    select name <> '' and (
        exists (select from installations where tenant_name(account_login) = name)
        or exists (select from former_names where tenant = name)
    )
$$;
