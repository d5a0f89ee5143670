-- What a cutover stores. Files named *_tables run once; a repair runs the others again.

create table state (
    only_row boolean primary key default true check (only_row),
    identity text not null,
    stage text not null default 'unprepared' check (
        stage in ('unprepared', 'prepared', 'aborted', 'gated')
    ),
    -- The DeletionCutover that may move this row, if one does.
    owner text,
    attempt integer,
    digest text,
    gated_at timestamptz,
    paused boolean not null default false,
    -- The server and timeline on which deletion was last allowed.
    epoch text,
    -- The id in the storage marker.
    volume uuid,
    -- Digests of 0104's functions, if the gate installed them.
    stock_functions text[] not null default '{}'
);

create table tenant_pauses (tenant text primary key);

create table pause_log (
    at timestamptz not null default clock_timestamp(),
    action text not null check (action in ('pause', 'resume')),
    tenant text,
    actor text not null,
    reason text
);

-- Names that an installation or a repository was once held under. Each change of owner adds a row,
-- so a batch can tell by their count that one has happened.
create table former_names (
    id uuid primary key default gen_random_uuid(),
    subject_id text not null,
    tenant text not null
);
create index on former_names (subject_id);

-- Owners whose artifact row went while another run still named its file.
create table former_claims (
    path_key bigint not null,
    installation_id text not null,
    repository_id text not null,
    primary key (path_key, installation_id, repository_id)
);

-- Tenants whose holds must wait for an unresolved fence, other than its own tenant_key.
create table fence_owners (
    token uuid not null,
    tenant text not null,
    primary key (token, tenant)
);

-- Fences that their owner may no longer settle.
create table quarantines (
    token uuid primary key,
    cause text not null check (cause in ('cutover', 'unlink_error'))
);

create table expected_catalog (object text primary key, definition text not null);

-- A refused hold rolls back, and only a sequence outlives a rollback. Each slot's sequence holds
-- 40 bits of a tenant's hash over a 24-bit serial number. The refusal stands until `answered`
-- equals it. Slot 0 is for overflow, and stands for every tenant.
create table refusal_slots (
    slot integer primary key,
    memory regclass not null,
    answered bigint not null default 0,
    answered_in xid8
);

create sequence refusal_count minvalue 0;
select setval('refusal_count', 0);

do $$
begin
    for slot in 0..32 loop
        execute format('create sequence %I minvalue -9223372036854775808', 'refusal_' || slot);
        perform setval('refusal_' || slot, 0);
        insert into refusal_slots values (slot, ('refusal_' || slot)::regclass);
    end loop;
end $$;

-- Why a job gets no fence now, weightiest first. It becomes the job's last_error_class.
create type deferral as enum (
    'owner_changed', 'unsupported_storage_driver', 'legal_hold', 'deletion_paused',
    'tenant_unknown', 'storage_path_still_referenced', 'unresolved_fence', 'tenant_busy',
    'begin_refused', 'unlink_not_attempted'
);

-- A job while it is being judged.
create type candidate as (
    id text, path text, key bigint, installation text, repository text, run text,
    reason deferral, tenant text, tenants text[]
);
