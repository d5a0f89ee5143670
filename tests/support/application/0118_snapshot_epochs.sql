-- Each audit row of a suspended user's account advances that account's revision.

create table historical_user_snapshot_mutation_epochs (
    installation_id text primary key references installations on delete cascade,
    revision bigint not null
);

create function boardreadyops_advance_snapshot_epoch() returns trigger
language plpgsql set search_path = pg_catalog, public as $$
begin
    if exists (select from boardreadyops_is_suspended_user(new.installation_id)) then
        insert into historical_user_snapshot_mutation_epochs as epoch
        values (new.installation_id, 1)
        on conflict (installation_id) do update set revision = epoch.revision + 1;
    end if;
    return null;
end $$;

create trigger snapshot_epoch after insert on audit_events
    for each row execute function boardreadyops_advance_snapshot_epoch();
