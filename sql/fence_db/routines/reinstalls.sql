-- An uninstalled account hears of no rename. So an installation that is made later and takes one of
-- its repositories may be the same account's, and the two are linked: a hold on either reaches both.
-- The news of the uninstall may come up to three days late, or never. Without it, the link lasts
-- until both have started a run after those three days, which shows that they are two.

create or replace function have_both_run(one text, other text, since timestamptz) returns boolean
language sql stable as $$
    select since <= now() and (
        select bool_and(exists (
            select from repositories repository, lateral (
                select from release_runs
                where repository_id = repository.id and started_at > since limit 1
            ) run
            where installation_id = installation
        )) from unnest(array[one, other]) installation
    )
$$;

-- The other ends of this installation's links, and of those of any that has one of its logins.
create or replace function links_of(installation text) returns setof text language sql stable as $$
    select other_id from (
        select installation
        union all
        select namesake from logins_of(installation) name, installations_once_named(name) namesake
    ) same (id), lateral (
        select other_id from possible_reinstalls
        where installation_id = same.id and not have_both_run(same.id, other_id, until) offset 0
    ) link
    where exists (select from possible_reinstalls)
$$;

-- In PL/pgSQL, so that only a claim with a link pays for setting up the recursion.
create or replace function chain_from(installation text) returns setof text
language plpgsql stable rows 2 as $$
begin
    return query with recursive chain (id) as (
        select installation union select other from chain, links_of(id) other
    ) select * from chain;
end $$;

-- A claim's homes, and all that a chain of links ties them to. Some may come twice.
create or replace function linked_homes(installation text, repository text) returns setof text
language sql stable as $$
    select id from homes_of(installation, repository) home, lateral (
        select home union all select far from links_of(home) near, chain_from(near) far
    ) linked (id)
$$;

create or replace function join_if_reinstalled(leaving text, taker text, waits boolean default true)
returns void language plpgsql as $$
declare
    linked_until timestamptz;
    joined text[];
    names text[];
begin
    select case
        when earlier.suspended_at <= due then 'infinity'
        when earlier.created_at < due and not is_trial() then due
    end into linked_until
    from installations earlier, installations later,
        lateral (select later.created_at + interval '3 days') news (due)
    where (earlier.id, later.id) = (leaving, taker)
        and nullif(tenant_name(earlier.account_login), '')
            is distinct from tenant_name(later.account_login);
    if linked_until is null or have_both_run(leaving, taker, linked_until) then
        return;
    end if;

    perform require_fresh_snapshots();
    joined := array(
        select one from unnest(array[leaving, taker]) one
        union select namesakes_of(leaving) union select namesakes_of(taker)
    );
    perform stop_fences(installation) from unnest(joined) installation;
    names := array(select names_of(leaving, null) union select names_of(taker, null));
    perform await_or_pause(array(select fences_unaware_of(unnest(names), joined)), joined)
    where waits;
    insert into possible_reinstalls
    select one, other, linked_until from (values (leaving, taker), (taker, leaving)) pair (one, other)
    except select * from possible_reinstalls where installation_id in (leaving, taker);
end $$;

-- Not only where each repository is now, since it may have moved on.
create or replace function takers_from(leaving text) returns setof text language sql stable as $$
    select distinct taker from former_homes, homes_of(null, repository_id) taker
    where installation_id = leaving and taker <> leaving
$$;

create or replace function join_takers() returns trigger language plpgsql as $$
begin
    perform pg_advisory_xact_lock(leaving_lock(new.id));
    perform join_if_reinstalled(new.id, taker) from takers_from(new.id) taker;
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

-- With the tables locked, and before the fences' owners are noted. A rename that no guard of ours
-- saw has reached only the live installation.
create or replace function join_earlier_reinstalls() returns void language sql as $$
    select add_names(
        array(select installations_once_named(tenant) except select subject_id),
        array[tenant, tenant_name(account_login)]
    ) from former_names join installations on installations.id = subject_id where tenant <> '';
    select join_if_reinstalled(leaving.id, taker, waits => false)
    from installations leaving, takers_from(leaving.id) taker
$$;
