-- What earlier releases stored and these routines would read differently. They run in the
-- transaction that replaces the routines, since until then those can store more.

-- 0.1.0 stored a hold's login in lower case.
create or replace function respell_earlier_holds() returns void language plpgsql as $$
begin
    perform add_spellings(hold) from legal_holds hold where active;
end $$;

-- An overflow of the slots paused everyone and named nobody. Keep that pause, and let the overflow
-- be traced to each tenant whose fence could have caused it.
create or replace function keep_earlier_overflow() returns void language plpgsql as $$
begin
    if exists (select from unanswered_slots() where slot = 0) then
        perform pause(null, 'upgrade', 'More holds were refused than could be remembered.');
        insert into slow_fences (tenant)
        select distinct tenant_key from artifact_unlink_fences
        where settled_at > started_at + hold_wait() / 2;
    end if;
end $$;

-- It noted a transfer by the former owner's name alone, which a later rename would leave behind.
create or replace function trace_earlier_transfers() returns void language plpgsql as $$
begin
    insert into former_homes
    select subject_id, installation
    from former_names join repositories on repositories.id = subject_id, accounts_named(tenant)
    where tenant <> '' on conflict do nothing;
end $$;

-- Any earlier release's epoch is the start of today's.
create or replace function lengthen_earlier_epoch() returns void language sql as $$
    update state set epoch = current_epoch() where starts_with(current_epoch(), epoch || '/')
$$;

-- To 0.1.0, a restore of some tables was drift like any other. Only the first resume after
-- a repair is its own, so a later one may have ended another restore.
create or replace function doubt_earlier_repairs() returns void language sql as $$
    update witness set partial_restores = greatest(1, (
        select count(*) from pause_log where tenant is null and action = 'resume' and at >= first
    )) from (
        select min(at) from pause_log where actor = 'repair' and tenant is null
    ) repair (first) where first is not null
$$;

-- Before migration 0020, each was a lost time with no end.
create or replace function count_earlier_doubts() returns void language sql as $$
    with doubts as (delete from lost_times where until = 'infinity' returning *)
    update witness set partial_restores = partial_restores + (select count(*) from doubts)
$$;
