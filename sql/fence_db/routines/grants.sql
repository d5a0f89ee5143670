-- Triggers run as whoever writes the row. A role that lacks what they read would lose its writes.

create or replace function missing_grants() returns setof text language plpgsql as $$
begin
    return query
    with writer as (
        select role.oid, rolname, rolbypassrls, written from pg_roles role, unnest(array[
            'legal_holds', 'artifacts', 'artifact_deletion_jobs', 'installations', 'repositories',
            'release_runs'
        ]) written
        where not rolsuper
            -- A group counts only where a member must become it to write.
            and (rolcanlogin or exists (
                select from pg_auth_members
                where roleid = role.oid and not pg_has_role(member, role.oid, 'usage')
            ))
            and (
                has_any_column_privilege(role.oid, written, 'insert, update')
                or has_table_privilege(role.oid, written, 'delete')
            )
    ), need (written, privilege, relation) as (
        values
            (null::text, 'SELECT', 'artifact_unlink_fences'::regclass),
            (null, 'SELECT', 'artifact_deletion_jobs'),
            ('artifacts', 'SELECT', 'artifacts'),
            ('artifacts', 'SELECT', 'release_runs'),
            ('artifacts', 'SELECT', 'repositories'),
            ('artifacts', 'INSERT', 'former_claims'),
            ('legal_holds', 'SELECT', 'fence_owners'),
            ('legal_holds', 'SELECT', 'refusal_slots'),
            ('legal_holds', 'UPDATE', 'refusal_slots')
        union all
        select 'legal_holds', privilege, memory
        from unnest(array['SELECT', 'UPDATE']) privilege,
            (select memory from refusal_slots union all select 'refusal_count') sequences
        union all
        select parent, privilege, relation
        from unnest(array['installations', 'repositories', 'release_runs']) parent, (
            values
                ('SELECT', 'fence_owners'::regclass), ('SELECT', 'installations'),
                ('SELECT', 'repositories'), ('SELECT', 'former_names'), ('INSERT', 'former_names'),
                ('SELECT', 'release_runs'), ('SELECT', 'artifacts'), ('SELECT', 'former_claims'),
                ('INSERT', 'former_claims')
        ) identity (privilege, relation)
    ), lacking (rank, rolname, what) as (
        select 1, rolname, 'USAGE on schema deletion_cutover' from writer
        where not has_schema_privilege(writer.oid, 'deletion_cutover', 'usage')
        union
        select 2, rolname, format('%s on %s', privilege, relation)
        from writer join need on coalesce(need.written, writer.written) = writer.written
        where not has_table_privilege(writer.oid, relation, privilege)
            and (writer.written, relation) <> ('legal_holds', 'artifact_deletion_jobs'::regclass)
        union
        select 3, rolname, format('EXECUTE on %s', proname) from writer, pg_proc
        where pronamespace = 'deletion_cutover'::regnamespace
            and not has_function_privilege(writer.oid, pg_proc.oid, 'execute')
        union
        select 4, rolname, format('BYPASSRLS, since %s has row security', relname)
        from writer, pg_class
        where pg_class.oid in (
                select relation from need
                where coalesce(need.written, writer.written) = writer.written
            )
            and relrowsecurity and not rolbypassrls
            and (relforcerowsecurity or not pg_has_role(writer.oid, relowner, 'usage'))
        union
        select 5, rolname, 'READ COMMITTED as its default_transaction_isolation' from writer
        where (
            select setting from pg_db_role_setting, unnest(setconfig) setting
            where setrole in (0, writer.oid) and setting ~ '^default_transaction_isolation='
                and setdatabase in (
                    0, (select oid from pg_database where datname = current_catalog)
                )
            order by setrole desc, setdatabase desc limit 1
        ) !~* '=read committed$'
    )
    select format(
        'role %I lacks %s', rolname,
        array_to_string((array_agg(what order by rank, what))[:3], ', ')
    ) from lacking group by rolname order by rolname;
end $$;
