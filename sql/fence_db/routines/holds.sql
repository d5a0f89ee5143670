-- Admitting a hold, whoever writes it, and the holds that `fence-db hold` writes.

create or replace function admit_hold() returns trigger
language plpgsql set lock_timeout = '5s' as $$
declare
    holder text := tenant_name(new.tenant_id);
begin
    perform require_fresh_snapshots();
    perform commit_durably();
    begin
        if new.tenant_id is distinct from old.tenant_id or not old.active then
            perform note_stray_hold(new) where is_stray(holder);
        end if;
        -- From here on no batch fences this tenant's files, so its fences can only drain.
        perform pg_advisory_xact_lock(boardreadyops_hold_unlink_lock_key(holder));
        if not await_fences(array(select token from open_fences() where tenant = holder)) then
            perform refuse(
                'HoldRefused',
                'the hold was NOT placed: an unlink of this tenant''s files is unresolved. '
                'Its deletion is now paused. Run `fences list` and `fences settle` (of '
                '`kubectl cutover` or `unlink-worker`), then place the hold again.'
            );
        end if;
    -- A writer whose own timeout is shorter than the wait was refused by the fence all the same.
    exception when sqlstate 'B4401' or query_canceled or lock_not_available then
        perform nextval('refusal_count');
        perform remember_refusal(holder);
        raise;
    end;
    return new;
end $$;

create or replace function hold_landed() returns trigger language plpgsql as $$
begin
    perform end_refusals(tenant_name(new.tenant_id), new.id);
    return null;
end $$;

-- The application releases a hold by an update. A deletion is a clean-up's mistake, or a reload.
create or replace function hold_deleted() returns trigger language plpgsql as $$
begin
    insert into refusals (id, tenant, reason)
    select derived_id(old.id, name)::uuid, name, 'hold_deleted'
    from tenant_name(old.tenant_id) name on conflict do nothing;
    return null;
end $$;

-- The installations that have this name, or had it. One that only received a repository of this
-- tenant is left out, since it must not learn of the hold.
create or replace function accounts_named(name text)
returns table (installation text, login text, is_current boolean) language sql stable as $$
    select id, account_login, tenant_name(account_login) = name from installations
    where id = any(array(
        select id from installations where tenant_name(account_login) = name
        union all
        select subject_id from former_names where tenant = name
    ))
$$;

-- A name means whoever has it now. Only if nobody does, it means whoever had it.
create or replace function accounts_meant_by(name text)
returns table (installation text, login text, is_current boolean) language sql stable as $$
    select * from accounts_named(name) order by is_current desc fetch first row with ties
$$;

-- The installations whose audit log shows that we placed this hold, or soon will.
create or replace function told_of(hold legal_holds) returns setof text language sql stable as $$
    select installation from accounts_named(tenant_name(hold.tenant_id))
    where exists (
        select from audit_events where installation_id = installation
            and event_type = 'legal_hold.placed' and subject_id = hold.id
        union all
        select from owed_audit where installation_id = installation and subject_id = hold.id
    )
$$;

-- The application's retention sweep spares an account only if a hold spells its login exactly. So a
-- hold of ours has one more row for each other spelling, with an id derived from its own.
create or replace function add_spellings(hold legal_holds) returns void language plpgsql as $$
begin
    insert into legal_holds (id, tenant_id, created_by, reason, scope)
    select distinct derived_id(hold.id, account_login), account_login, hold.created_by,
        hold.reason, hold.scope
    from installations where id = any(array(select told_of(hold)))
        and account_login <> hold.tenant_id and tenant_name(account_login) <> ''
    order by account_login;
end $$;

create or replace function owe_audit(
    hold legal_holds, event text, actor text, why text, accounts text[]
) returns void language plpgsql as $$
begin
    insert into owed_audit (
        id, installation_id, event_type, actor_type, actor_id, subject_type, subject_id, metadata,
        created_at
    )
    select gen_random_uuid(), account, event, 'user', actor, 'legal_hold', hold.id,
        jsonb_strip_nulls(jsonb_build_object('reason', why, 'login', session_user)), now()
    from unnest(accounts) account;
end $$;

create or replace function place_hold(hold_id uuid, typed text, actor text, why text)
returns boolean language plpgsql as $$
declare
    name text := tenant_name(typed);
    hold legal_holds;
    spelling text;
    accounts text[];
begin
    select min(login) filter (where is_current), array_agg(installation) into spelling, accounts
    from accounts_meant_by(name);
    if not is_known(name) then
        -- A typo must not pass for protection, nor leave a pause behind.
        delete from refusals where id = hold_id;
        return false;
    end if;
    insert into legal_holds (id, tenant_id, created_by, reason, scope)
    values (hold_id, coalesce(spelling, name), actor, why, 'organization') returning * into hold;
    perform owe_audit(hold, 'legal_hold.placed', actor, why, accounts);
    perform add_spellings(hold);
    return true;
end $$;

-- The id of any of a hold's rows releases them all.
create or replace function release_hold(row_id text, actor text, why text default null)
returns boolean language plpgsql as $$
declare
    hold legal_holds;
    accounts text[];
begin
    select * into hold from legal_holds where id = row_id;
    select * into hold from legal_holds
    where id = row_id or active and derived_id(id, hold.tenant_id) = row_id
    order by id = row_id limit 1;
    -- For log_hold, since legal_holds has no column for it.
    perform set_config('deletion_cutover.release_reason', coalesce(why, ''), true);
    update legal_holds set active = false, released_at = now(), released_by = actor
    where active and (id = hold.id or id = derived_id(hold.id, tenant_id));
    if not found then
        return false;
    end if;
    perform set_config('deletion_cutover.release_reason', '', true);
    accounts := array(select told_of(hold));
    if accounts = '{}' then
        -- The application placed it. If the name may have changed hands, nobody is told.
        select array_agg(installation) into accounts
        from accounts_named(tenant_name(hold.tenant_id))
        join installations on installations.id = installation
        having bool_and(is_current) and min(installations.created_at) <= hold.created_at;
    end if;
    perform owe_audit(hold, 'legal_hold.released', actor, why, accounts);
    return true;
end $$;
