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

-- The volume that was searched for symlinks, with the mount points that were seen below its root.
-- And the volume on which a person said to expect no new file.
alter table witness
    add surveyed uuid, add mounts text[] not null default '{}', add gets_no_uploads uuid;
