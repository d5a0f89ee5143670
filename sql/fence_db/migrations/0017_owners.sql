-- Installations that a repository was in, until it was transferred or deleted.
create table former_homes (
    repository_id text not null,
    installation_id text not null,
    primary key (repository_id, installation_id)
);

-- Repositories that a run was in, until it was moved or deleted.
create table former_runs (
    run_id text not null,
    repository_id text not null,
    primary key (run_id, repository_id)
);

create index on former_names (tenant);

-- From here on, every artifact or job that goes before its file leaves a claim. An artifact's has
-- no installation of its own. With a unique key, one writer of a claim would wait for another.
alter table former_claims drop constraint former_claims_pkey, replica identity full;
alter table former_claims alter installation_id drop not null;
create index on former_claims (path_key);

-- The volume's symlinks, by the key of the path that each leads to.
create table symlinks (
    id uuid primary key default gen_random_uuid(),
    target_key bigint not null,
    link text not null
);
create index on symlinks (target_key);

-- One lock for each path, which takes no room in the server's lock table. See routines/paths.sql.
create unlogged table path_locks (
    span int8range not null,
    job_id text,
    -- All of the batch's jobs on this path, if there are several.
    sharers text[],
    exclude using spgist (span with &&)
);
create index on path_locks (job_id) where job_id is not null;
