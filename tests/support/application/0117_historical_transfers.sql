-- New rows of a suspended user's account wait for a transfer of that account's history.

create function boardreadyops_is_suspended_user(p_installation text) returns setof boolean
language sql stable as $$
    select true from public.installations
    where id = p_installation and lower(account_type) = 'user' and suspended_at is not null
$$;

create function boardreadyops_historical_transfer_lock_key(p_installation text) returns bigint
language sql immutable strict
return hashtextextended('boardreadyops/historical-transfer/v1:' || p_installation, 0);

create function boardreadyops_await_historical_transfer() returns trigger
language plpgsql set search_path = pg_catalog, public set lock_timeout = '5s' as $$
declare
    installation text;
begin
    if tg_table_name = 'artifacts' then
        select installation_id into installation from repositories
        where id = (select repository_id from release_runs where id = new.run_id);
    else
        installation := new.installation_id;
    end if;
    if exists (select from boardreadyops_is_suspended_user(installation)) then
        perform pg_advisory_xact_lock(boardreadyops_historical_transfer_lock_key(installation));
    end if;
    return new;
end $$;

create trigger historical_transfer before insert on artifacts
    for each row execute function boardreadyops_await_historical_transfer();
create trigger historical_transfer before insert on artifact_deletion_jobs
    for each row execute function boardreadyops_await_historical_transfer();
create trigger historical_transfer before insert on audit_events
    for each row execute function boardreadyops_await_historical_transfer();
