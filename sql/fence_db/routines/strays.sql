-- A hold on a login that no account is using may be for one whose rename the database has not heard
-- of. That could be any, so all deletion pauses until the hold is released or a person resumes.

create or replace function is_stray(name text) returns boolean language plpgsql as $$
begin
    return not exists (
        select from accounts_named(name), lateral (
            select from installations where id = installation and (
                suspended_at is null
                or exists (select from repositories where installation_id = installation)
            ) offset 0
        ) in_use
    ) and not is_trial();
end $$;

-- Like any hold, it lets the batches under way end. But another tenant's stuck fence refuses none.
create or replace function note_stray_hold(hold text) returns void language plpgsql as $$
begin
    perform take_turn();
    perform await_fences(array(
        select token from open_fences() where started_at > clock_timestamp() - hold_wait()
    ));
    insert into stray_holds values (hold) on conflict do nothing;
end $$;

-- For those that came before these guards.
create or replace function note_stray_holds() returns void language sql as $$
    insert into stray_holds
    select id from legal_holds where active and is_stray(tenant_name(tenant_id))
$$;

create or replace function has_stray_holds() returns boolean language sql stable as $$
    select exists (
        select from stray_holds where (select active from legal_holds where id = hold_id)
    )
$$;
