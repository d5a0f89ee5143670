-- Audit rows that are not in the application's audit table yet. An insert there can wait for the
-- application's locks, and neither a hold nor a fence may.
create table owed_audit (
    id text primary key,
    installation_id text not null,
    repository_id text,
    release_run_id text,
    event_type text not null,
    actor_type text not null,
    actor_id text not null,
    subject_type text not null,
    subject_id text not null,
    metadata jsonb not null,
    created_at timestamptz not null
);
create index on owed_audit (installation_id);
