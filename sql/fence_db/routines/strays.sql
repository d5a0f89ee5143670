-- A hold on a login that no account has may be for one whose rename the database has not heard of.
-- That could be any. So its row of `refusals` pauses every tenant, until the hold is released or a
-- person resumes that login.

-- A former or an uninstalled account's login can be taken, and a new installation says nothing of
-- the earlier one.
create or replace function is_stray(name text) returns boolean language plpgsql as $$
begin
    return not exists (
        select from installations account
        where tenant_name(account_login) = name and suspended_at is null
            and exists (select from repositories where installation_id = account.id offset 0)
    ) and not is_trial();
end $$;

create or replace function pause_for(hold legal_holds) returns void language sql as $$
    insert into refusals (id, tenant, reason)
    values (derived_id(hold.id, ' unmatched')::uuid, tenant_name(hold.tenant_id), 'hold_unmatched')
    on conflict do nothing
$$;

-- Like any hold, it lets the batches under way end. But another tenant's stuck fence refuses none.
create or replace function note_stray_hold(hold legal_holds) returns void language plpgsql as $$
begin
    perform take_turn();
    perform await_fences(array(select token from open_fences()));
    perform pause_for(hold);
end $$;

-- For those that came before these guards.
create or replace function note_stray_holds() returns void language sql as $$
    select pause_for(hold) from legal_holds hold where active and is_stray(tenant_name(tenant_id))
$$;

create or replace function stray_hold_ended() returns trigger language plpgsql as $$
begin
    delete from refusals where id = derived_id(old.id, ' unmatched')::uuid
        and (not new.active or tenant <> tenant_name(new.tenant_id));
    return new;
end $$;
