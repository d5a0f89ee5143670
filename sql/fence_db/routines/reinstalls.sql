-- An uninstalled account hears of no rename. So an installation that is made later and takes one of
-- its repositories may be the same account's, and each gets the other's names. The news of the
-- uninstall may come last: GitHub delivers it up to three days late.

create or replace function join_if_reinstalled(leaving text, taker text) returns void
language plpgsql as $$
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
        perform await_or_refuse(array(select fences_unaware_of(unnest(names), joined)));
        perform add_names(joined, names);
    end if;
end $$;

create or replace function join_takers() returns trigger language plpgsql as $$
begin
    perform join_if_reinstalled(new.id, taker) from (
        select distinct (select installation_id from repositories where id = repository_id)
        from former_homes where installation_id = new.id
    ) takers (taker) where taker <> new.id;
    return null;
end $$;
