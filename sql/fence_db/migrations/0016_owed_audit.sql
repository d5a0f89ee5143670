-- Audit rows of holds that are not in the application's audit table yet. An insert there can wait
-- for the application's locks, and a hold must not.
create table owed_audit (
    id uuid primary key default gen_random_uuid(),
    installation_id text not null,
    event_type text not null check (event_type in ('legal_hold.placed', 'legal_hold.released')),
    actor text not null,
    hold_id text not null,
    metadata jsonb not null,
    at timestamptz not null default now()
);
