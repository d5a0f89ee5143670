-- The application's tables before 0104. Columns that refer to tables which deletion never reads
-- (setup revisions, execution attempts) are here without their foreign keys.

create table public.cloud_schema_migrations (
    version text primary key,
    applied_at timestamptz not null default now()
);

create table public.installations (
    id text primary key default gen_random_uuid()::text,
    github_installation_id bigint not null unique,
    account_login text not null,
    account_type text not null,
    plan_tier text not null default 'free',
    created_at timestamptz not null default now(),
    suspended_at timestamptz
);

create table public.repositories (
    id text primary key default gen_random_uuid()::text,
    installation_id text not null references public.installations on delete cascade,
    github_repo_id bigint not null unique,
    owner text not null,
    name text not null,
    private boolean not null default false,
    default_branch text not null,
    enabled_at timestamptz not null default now(),
    disabled_at timestamptz,
    current_setup_revision_id text,
    unique (installation_id, owner, name)
);

create table public.release_runs (
    id text primary key default gen_random_uuid()::text,
    repository_id text not null references public.repositories on delete cascade,
    idempotency_key text unique,
    commit_sha text not null,
    ref text not null,
    pull_request_number integer,
    trigger_kind text not null,
    status text not null default 'queued',
    decision text,
    started_at timestamptz not null default now(),
    completed_at timestamptz,
    duration_ms integer,
    board_ready_ops_version text,
    kicad_version text,
    github_check_run_id bigint,
    readiness_score integer,
    execution_attempt_id text unique check (
        execution_attempt_id
        ~ '^[0-9a-f]{8}-[0-9a-f]{4}-[1-5][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$'
    ),
    execution_attempt_started_at timestamptz,
    terminal_result_digest text check (terminal_result_digest ~ '^[0-9a-f]{64}$'),
    version bigint not null default 0 check (version >= 0),
    repository_setup_revision_id text,
    trust_mode text not null default 'standard',
    safe_mode_reasons text[] not null default '{}',
    delivery_id text,
    base_commit_sha text check (base_commit_sha ~ '^[0-9a-f]{40}$'),
    constraint release_runs_execution_attempt_valid check (
        (execution_attempt_id is null) = (execution_attempt_started_at is null)
    ),
    constraint release_runs_trust_valid check (
        trust_mode = 'standard' and cardinality(safe_mode_reasons) = 0
        or trust_mode = 'safe' and cardinality(safe_mode_reasons) > 0
        and safe_mode_reasons = array_remove(array[
            case when 'draft-pull-request' = any(safe_mode_reasons) then 'draft-pull-request' end,
            case when 'fork-pull-request' = any(safe_mode_reasons) then 'fork-pull-request' end,
            case when 'private-repository' = any(safe_mode_reasons) then 'private-repository' end
        ], null)
    )
);

create index on public.release_runs (repository_id, started_at);
create index on public.release_runs (commit_sha);
create index on public.release_runs (repository_id, pull_request_number, started_at)
    where status in ('queued', 'dispatched', 'running');
create index on public.release_runs (trust_mode, started_at desc, id desc);
create index on public.release_runs (delivery_id) where delivery_id is not null;
create index on public.release_runs (repository_setup_revision_id)
    where repository_setup_revision_id is not null;

create table public.artifacts (
    id text primary key default gen_random_uuid()::text,
    run_id text not null references public.release_runs on delete cascade,
    kind text not null,
    name text not null,
    storage_path text not null,
    sha256 text not null,
    bytes integer not null,
    role text not null,
    uploaded_at timestamptz not null default now(),
    execution_attempt_id text,
    content_type text not null default 'application/octet-stream' check (
        length(content_type) between 3 and 255
        and content_type ~ '^[a-z0-9][a-z0-9!#$%&*+.^_~-]*/[a-z0-9][a-z0-9!#$%&*+.^_~-]*$'
    ),
    retention_until timestamptz,
    constraint artifacts_retention_valid check (retention_until >= uploaded_at)
);

create index on public.artifacts (run_id, uploaded_at desc, id desc);
create index on public.artifacts (run_id, name, uploaded_at desc, id desc);
create index on public.artifacts (run_id, bytes desc, uploaded_at desc, id desc);
create index on public.artifacts (run_id, lower(kind), uploaded_at desc, id desc);
create index on public.artifacts (run_id, lower(role), lower(kind), uploaded_at desc, id desc);
create index on public.artifacts (execution_attempt_id, uploaded_at desc, id)
    where execution_attempt_id is not null;

create table public.artifact_deletion_jobs (
    id text primary key default gen_random_uuid()::text,
    artifact_id text not null unique,
    installation_id text not null references public.installations on delete cascade,
    repository_id text not null references public.repositories on delete cascade,
    release_run_id text not null references public.release_runs on delete cascade,
    storage_driver text not null,
    storage_path text not null,
    deletion_reason text not null,
    artifact_kind text not null,
    artifact_role text not null,
    artifact_sha256 text not null,
    artifact_bytes integer not null,
    status text not null default 'available',
    available_at timestamptz not null default now(),
    attempt_count integer not null default 0,
    max_attempts integer not null default 8,
    lease_owner text,
    lease_expires_at timestamptz,
    created_at timestamptz not null default now(),
    completed_at timestamptz,
    deletion_outcome text,
    last_error_class text,
    last_error_message text,
    constraint artifact_deletion_jobs_id_valid check (
        id ~ '^[0-9a-f]{8}-[0-9a-f]{4}-[1-8][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$'
    ),
    constraint artifact_deletion_jobs_artifact_id_valid check (
        artifact_id = btrim(artifact_id) and length(artifact_id) between 1 and 256
    ),
    constraint artifact_deletion_jobs_storage_driver_valid check (
        length(storage_driver) <= 64 and storage_driver ~ '^[a-z0-9]+(?:[._-][a-z0-9]+)*$'
    ),
    constraint artifact_deletion_jobs_storage_path_valid check (
        storage_path = btrim(storage_path) and length(storage_path) between 1 and 1024
        and storage_path not like '/%'
        and strpos('/' || storage_path || '/', '/../') = 0
        and strpos(storage_path, chr(92)) = 0
    ),
    constraint artifact_deletion_jobs_reason_valid check (
        deletion_reason = btrim(deletion_reason) and length(deletion_reason) between 1 and 128
    ),
    constraint artifact_deletion_jobs_kind_valid check (
        artifact_kind = btrim(artifact_kind) and length(artifact_kind) between 1 and 128
    ),
    constraint artifact_deletion_jobs_role_valid check (
        artifact_role = btrim(artifact_role) and length(artifact_role) between 1 and 128
    ),
    constraint artifact_deletion_jobs_sha_valid check (artifact_sha256 ~ '^[0-9a-f]{64}$'),
    constraint artifact_deletion_jobs_bytes_valid check (artifact_bytes >= 0),
    constraint artifact_deletion_jobs_status_valid check (
        status in ('available', 'leased', 'completed', 'dead_letter')
    ),
    constraint artifact_deletion_jobs_attempts_valid check (
        max_attempts between 1 and 100 and attempt_count between 0 and max_attempts
    ),
    constraint artifact_deletion_jobs_lease_valid check (
        (lease_owner is not null) = (status = 'leased')
        and (lease_expires_at is not null) = (status = 'leased')
    ),
    constraint artifact_deletion_jobs_completion_valid check (
        (completed_at is not null) = (status in ('completed', 'dead_letter'))
    ),
    constraint artifact_deletion_jobs_outcome_valid check (
        deletion_outcome is null
        or deletion_outcome in ('deleted', 'missing') and status = 'completed'
    ),
    constraint artifact_deletion_jobs_error_valid check (
        length(last_error_class) between 1 and 100 and length(last_error_message) between 1 and 1000
    )
);

create index artifact_deletion_jobs_claim_idx
    on public.artifact_deletion_jobs (available_at, created_at, id) where status = 'available';
create index artifact_deletion_jobs_lease_idx
    on public.artifact_deletion_jobs (lease_expires_at, id) where status = 'leased';
create index artifact_deletion_jobs_tenant_idx
    on public.artifact_deletion_jobs (installation_id, repository_id, created_at desc, id desc);
create index artifact_deletion_jobs_run_idx
    on public.artifact_deletion_jobs (release_run_id, created_at desc, id desc);

create table public.legal_holds (
    id text primary key,
    tenant_id text not null,
    created_by text not null,
    reason text not null check (length(reason) >= 10),
    scope text not null check (scope in ('organization', 'repository', 'user')),
    scope_id text,
    active boolean not null default true,
    created_at timestamptz not null default now(),
    released_at timestamptz,
    released_by text
);

create index idx_legal_holds_tenant_active on public.legal_holds (tenant_id, active) where active;

-- Only the columns that the audit table's trigger reads.
create table public.runner_registrations (
    id text primary key default gen_random_uuid()::text,
    installation_id text not null references public.installations on delete cascade
);

create table public.audit_events (
    id text primary key default gen_random_uuid()::text check (
        id ~ '^[0-9a-f]{8}-[0-9a-f]{4}-[1-8][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$'
    ),
    installation_id text not null references public.installations on delete cascade,
    event_type text not null check (
        length(event_type) between 3 and 160 and event_type ~ '^[a-z0-9]+(?:[._-][a-z0-9]+)*$'
    ),
    actor_type text not null default 'system' check (
        length(actor_type) <= 64 and actor_type ~ '^[a-z0-9]+(?:[._-][a-z0-9]+)*$'
    ),
    actor_id text check (actor_id = btrim(actor_id) and length(actor_id) between 1 and 256),
    actor_login text check (
        actor_login = btrim(actor_login) and length(actor_login) between 1 and 256
    ),
    subject_type text not null check (
        length(subject_type) <= 64 and subject_type ~ '^[a-z0-9]+(?:[._-][a-z0-9]+)*$'
    ),
    subject_id text check (subject_id = btrim(subject_id) and length(subject_id) between 1 and 256),
    repository_id text references public.repositories on delete set null,
    release_run_id text references public.release_runs on delete set null,
    artifact_id text references public.artifacts on delete set null,
    runner_registration_id text references public.runner_registrations on delete set null,
    request_id text check (request_id = btrim(request_id) and length(request_id) between 1 and 256),
    metadata jsonb not null default '{}' check (
        jsonb_typeof(metadata) = 'object' and octet_length(metadata::text) <= 65536
    ),
    created_at timestamptz not null default now(),
    constraint audit_events_parents_valid check (
        (release_run_id is null or repository_id is not null)
        and (artifact_id is null or release_run_id is not null)
    )
);

create index on public.audit_events (installation_id, created_at desc, id desc);
create index on public.audit_events (installation_id, event_type, created_at desc, id desc);
create index on public.audit_events (installation_id, repository_id, created_at desc, id desc)
    where repository_id is not null;
create index on public.audit_events (installation_id, release_run_id, created_at desc, id desc)
    where release_run_id is not null;
create index on public.audit_events (installation_id, artifact_id, created_at desc, id desc)
    where artifact_id is not null;
create index on public.audit_events
    (installation_id, runner_registration_id, created_at desc, id desc)
    where runner_registration_id is not null;
create index on public.audit_events (installation_id, request_id, created_at desc, id desc)
    where request_id is not null;
