-- Tenants whose deletion is paused because a hold did not land. The key is arbitrary, so that an
-- insert never waits for another transaction.
create table refusals (
    id uuid primary key default gen_random_uuid(),
    tenant text not null,
    reason text not null check (
        reason in ('hold_refused', 'hold_maybe_refused', 'hold_unconfirmed')
    ),
    at timestamptz not null default clock_timestamp()
);

-- Tenants with a fence that was settled lately, and that had lasted long enough to refuse a hold.
create table slow_fences (
    id uuid primary key default gen_random_uuid(),
    tenant text not null,
    settled_at timestamptz not null default clock_timestamp()
);

-- Crash recovery empties an unlogged table, and a restored dump gives it another oid. So after
-- either, no row here has this table's oid.
create unlogged table crash_canary (own_oid oid primary key);
insert into crash_canary values ('crash_canary'::regclass);
