-- Migration 0104: the fence table. It is created in the first schema of the search path, so that
-- a cutover can stage it, and a DBA can grant on it, before the gate moves it to public.

create table artifact_unlink_fences (
    token uuid primary key,
    deletion_job_id text not null,
    tenant_key text not null check (
        tenant_key = lower(tenant_key) and length(tenant_key) between 1 and 256
    ),
    worker_id text not null,
    started_at timestamptz not null default clock_timestamp(),
    settled_at timestamptz,
    outcome text check (outcome in ('deleted', 'missing', 'failed')),
    constraint artifact_unlink_fence_settlement_valid check (
        (settled_at is null) = (outcome is null)
    )
);

create unique index artifact_unlink_fences_active_job_idx
    on artifact_unlink_fences (deletion_job_id) where settled_at is null;
create index artifact_unlink_fences_active_tenant_idx
    on artifact_unlink_fences (tenant_key) where settled_at is null;
