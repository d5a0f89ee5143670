-- Least-privilege roles for deletion-cutover. A DBA applies this file in the application's
-- database, and grants each role to a login. It is safe to apply again.
--
--   deletion_cutover_migrator  prepares and gates; acts as the owner of the application's tables
--   deletion_cutover_worker    erases files, settles fences, pauses and resumes
--   deletion_cutover_app       what the guards need, for each login that writes holds, artifacts,
--                              jobs, runs, repositories or installations; it grants no such write
--   deletion_cutover_observer  `fence-db inspect`, and nothing else
--
-- The last three get their grants only once the database is prepared, so apply the file after that.

do $$
declare
    name text;
    tables_owner pg_roles := (
        select role from pg_roles role join pg_class on relowner = role.oid
        where pg_class.oid = 'public.artifact_deletion_jobs'::regclass
    );
begin
    foreach name in array array['migrator', 'worker', 'app', 'observer'] loop
        if to_regrole('deletion_cutover_' || name) is null then
            execute format('create role %I nologin', 'deletion_cutover_' || name);
        end if;
    end loop;

    if tables_owner.rolsuper then
        raise notice 'a superuser owns the tables, so deletion_cutover_migrator was given nothing';
    elsif not pg_has_role('deletion_cutover_migrator', tables_owner.oid, 'member') then
        execute format('grant %I to deletion_cutover_migrator', tables_owner.rolname);
    end if;

    if to_regclass('deletion_cutover.state') is null then
        raise notice 'apply this file again once the database is prepared';
        return;
    end if;
    -- The fence table is in the first schema until the gate, and in the second after it.
    set local search_path = deletion_cutover, public;

    grant usage on schema deletion_cutover, public
        to deletion_cutover_worker, deletion_cutover_app, deletion_cutover_observer;
    grant select (started_at, settled_at) on artifact_unlink_fences to deletion_cutover_observer;

    grant execute on all functions in schema deletion_cutover
        to deletion_cutover_worker, deletion_cutover_app;
    grant select on artifact_unlink_fences, artifact_deletion_jobs, installations, repositories,
        release_runs, artifacts, fence_owners, former_names, former_claims, refusal_slots,
        tenant_pauses
        to deletion_cutover_worker, deletion_cutover_app;
    grant select on all sequences in schema deletion_cutover
        to deletion_cutover_worker, deletion_cutover_app;
    grant update on refusal_slots to deletion_cutover_worker, deletion_cutover_app;

    grant insert on former_names, former_claims to deletion_cutover_app;
    grant update on all sequences in schema deletion_cutover to deletion_cutover_app;

    grant select on cloud_schema_migrations, legal_holds, audit_events,
        migrations, state, expected_catalog, quarantines
        to deletion_cutover_worker;
    grant insert on artifact_unlink_fences, audit_events, pause_log to deletion_cutover_worker;
    grant insert, delete on fence_owners, quarantines, tenant_pauses to deletion_cutover_worker;
    grant update (settled_at, outcome) on artifact_unlink_fences to deletion_cutover_worker;
    grant update (owner, attempt, digest, paused, epoch, volume) on state
        to deletion_cutover_worker;
    grant update (
        status, available_at, attempt_count, lease_owner, lease_expires_at, completed_at,
        deletion_outcome, last_error_class, last_error_message
    ) on artifact_deletion_jobs to deletion_cutover_worker;
end $$;
