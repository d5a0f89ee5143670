-- Least-privilege roles for deletion-cutover. Apply this file in the application's database, as a
-- login that has CREATEROLE and owns the tables or is a member of their owner. Then grant each role
-- to a login.
--
-- A table gets its grants only once it exists. So apply the file again after `fence-db prepare`,
-- after an upgrade, and after a migration of the application that adds a table named below.

do $$
declare
    tables_owner pg_roles := (
        select role from pg_roles role join pg_class on relowner = role.oid
        where pg_class.oid = 'public.artifact_deletion_jobs'::regclass
    );
    member text;
    name text;
    need record;
begin
    -- The operator replaces the functions again and again while it waits for these grants.
    perform pg_advisory_xact_lock({lock});

    foreach name in array array['migrator', {roles}] loop
        if to_regrole('deletion_cutover_' || name) is null then
            execute format('create role %I nologin', 'deletion_cutover_' || name);
        end if;
    end loop;

    -- The migrator acts as the owner, and the owner rehearses as a worker.
    for member, name in
        select * from (values
            ('deletion_cutover_migrator', tables_owner.rolname),
            (tables_owner.rolname, 'deletion_cutover_worker')
        ) membership where not tables_owner.rolsuper
    loop
        begin
            execute format('grant %I to %I', name, member);
        exception when insufficient_privilege or invalid_grant_operation then
            raise notice 'this login cannot make % a member of %; migrate as %',
                member, name, tables_owner.rolname;
        end;
    end loop;
    if tables_owner.rolsuper then
        raise notice 'a superuser owns the tables, so deletion_cutover_migrator was given nothing';
    end if;

    if to_regclass('deletion_cutover.state') is null then
        raise notice 'apply this file again once the database is prepared';
        return;
    end if;
    -- The fence table is in the first schema until the gate, and in the second after it.
    set local search_path = deletion_cutover, public;

    for need in
        select * from (values
            {needs}
        ) needs (role, privileges, object)
        where object like '% %' or to_regclass(object) is not null
    loop
        execute format(
            'grant %s on %s to %I', need.privileges, need.object, 'deletion_cutover_' || need.role
        );
    end loop;

    -- For the functions of later releases, where PUBLIC gets none.
    execute format(
        'alter default privileges for role %I in schema deletion_cutover '
        'grant execute on functions to deletion_cutover_worker, deletion_cutover_app, '
        'deletion_cutover_auditor',
        tables_owner.rolname
    );
end $$;
