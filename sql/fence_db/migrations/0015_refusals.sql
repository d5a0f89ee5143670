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

-- Crash recovery empties an unlogged table, so this row is missing after a crash.
create unlogged table crash_canary (only_row boolean primary key default true check (only_row));
insert into crash_canary default values;

-- Before this migration, an overflow of the slots paused everyone and named nobody. Keep that
-- pause, and let the overflow be traced to each tenant whose fence could have caused it.
do $$
begin
    if (select last_value from refusal_0) <> (select answered from refusal_slots where slot = 0) then
        update state set paused = true;
        insert into slow_fences (tenant)
        select distinct tenant_key from artifact_unlink_fences
        where settled_at > started_at + interval '1 second';
    end if;
end $$;
