-- Admitting a hold, whoever writes it.

create or replace function remember_refusal(tenant text) returns void language plpgsql as $$
begin
    perform pg_advisory_xact_lock(slots_lock());
    perform setval(
        (
            select memory from refusal_slots left join standing_refusals() refusal using (slot)
            where slot = 0 or refusal.hash = tenant_hash(tenant)
                -- This transaction's own answer is about to roll back.
                or refusal.slot is null and answered_in is distinct from pg_current_xact_id()
            order by slot = 0, refusal.slot is null, slot limit 1
        ),
        (tenant_hash(tenant) << 24) | (nextval('refusal_count') & 16777215)
    );
end $$;

create or replace function admit_hold() returns trigger
language plpgsql set lock_timeout = '5s' as $$
declare
    holder text := tenant_name(new.tenant_id);
    deadline timestamptz;
begin
    perform require_fresh_snapshots();
    perform commit_durably();
    begin
        -- From here on no batch fences this tenant's files, so its fences can only drain.
        perform pg_advisory_xact_lock(boardreadyops_hold_unlink_lock_key(holder));
        deadline := clock_timestamp() + hold_wait();
        while exists (select from open_fences() where tenant = holder) loop
            if clock_timestamp() > deadline then
                perform refuse(
                    'HoldRefused',
                    'the hold was NOT placed: an unlink of this tenant''s files is unresolved. '
                    'Its deletion is now paused. Run `fences list` and `fences settle` (of '
                    '`kubectl cutover` or `unlink-worker`), then place the hold again.'
                );
            end if;
            perform pg_sleep(0.002);
        end loop;
    -- A writer whose own timeout is shorter than the wait was refused by the fence all the same.
    exception when sqlstate 'B4401' or query_canceled or lock_not_available then
        perform remember_refusal(holder);
        raise;
    end;
    return new;
end $$;

create or replace function hold_landed() returns trigger language plpgsql as $$
begin
    perform answer_refusals(tenant_name(new.tenant_id));
    return null;
end $$;
