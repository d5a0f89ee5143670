-- Jobs that are not due until `tenant` is no longer held, or no longer paused.
create table parked_jobs (
    job_id text primary key,
    tenant text not null,
    reason text not null check (reason in ('legal_hold', 'deletion_paused'))
);
create index on parked_jobs (tenant, reason);

-- Jobs whose file was absent with nothing beside it. A doubted one waits for a person.
create table absences (
    job_id text primary key,
    at timestamptz not null default now(),
    doubted boolean not null default false
);
create index on absences (at) where not doubted;

-- Jobs whose file was absent from a directory that has others, since a job's file was last there.
create table lone_absences (
    job_id text primary key,
    directory bigint not null,
    at timestamptz not null default now()
);
create index on lone_absences (directory);
create index on lone_absences (at);

-- The volume that was searched for symlinks, and the one on which a person said to expect no new
-- file. `absent_uploads` has the paths and sizes for which a worker last refused the volume.
alter table witness
    add surveyed uuid, add gets_no_uploads uuid, add absent_uploads jsonb not null default '{}';
