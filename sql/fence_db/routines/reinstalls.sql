-- An uninstalled account hears of no rename. So an installation that is made later and takes one of
-- its repositories may be the same account's, and each gets the other's names. The news of the
-- uninstall may come last: GitHub delivers it up to three days late.

create or replace function join_if_reinstalled(leaving text, taker text, waits boolean default true)
returns void language plpgsql as $$
declare
    joined text[];
    names text[];
begin
    perform from installations earlier, installations later
    where (earlier.id, later.id) = (leaving, taker)
        and earlier.suspended_at <= later.created_at + interval '3 days'
        and tenant_name(earlier.account_login) <> tenant_name(later.account_login);
    if found then
        perform require_fresh_snapshots();
        joined := array[leaving, taker] || array(select namesakes_of(leaving));
        perform stop_fences(installation) from unnest(joined) installation;
        names := array(select logins_of(leaving) union select logins_of(taker));
        perform await_or_pause(array(select fences_unaware_of(unnest(names), joined)), joined)
        where waits;
        perform add_names(joined, names);
    end if;
end $$;

-- Until that news can no longer come, a hold on either keeps the files of both.
create or replace function note_possible_reinstall(leaving text, taker text) returns void
language plpgsql as $$
begin
    insert into possible_reinstalls
    select one, other, created_at + interval '3 days'
    from installations, (values (leaving, taker), (taker, leaving)) pair (one, other)
    where id = taker and created_at + interval '3 days' > now() and not is_trial() and not exists (
        select from possible_reinstalls where (installation_id, other_id) = (one, other) offset 0
    );
end $$;

create or replace function join_takers() returns trigger language plpgsql as $$
begin
    perform pg_advisory_xact_lock(leaving_lock(new.id));
    perform join_if_reinstalled(new.id, taker) from (
        select distinct (select installation_id from repositories where id = repository_id)
        from former_homes where installation_id = new.id
    ) takers (taker) where taker <> new.id;
    return null;
end $$;

-- Jobs and audit rows show where a repository was before any guard. One lookup for each pair.
create or replace function trace_earlier_homes() returns void language plpgsql as $$
declare
    trace text;
begin
    foreach trace in array array['artifact_deletion_jobs', 'audit_events'] loop
        execute format($query$
            with recursive home (installation, repository) as (
                values (''::text, ''::text)
                union all
                select later.* from home, lateral (
                    select installation_id, repository_id from %I
                    where (installation_id, repository_id) > (installation, repository)
                        and repository_id is not null
                    order by 1, 2 limit 1
                ) later
            )
            insert into former_homes select repository, installation from home where repository <> ''
            on conflict do nothing
        $query$, trace);
    end loop;
end $$;

-- With the tables locked, and before the fences' owners are noted.
create or replace function join_earlier_reinstalls() returns void language sql as $$
    select join_if_reinstalled(leaving, taker, waits => false) from (
        select distinct home.installation_id, repositories.installation_id
        from former_homes home join repositories on id = repository_id
        where home.installation_id <> repositories.installation_id
    ) moves (leaving, taker) order by (select created_at from installations where id = taker)
$$;
