-- Noticing that a guard was dropped, disabled or rewritten.

-- Runs after each install, since replacing a function clears its settings.
--
-- With row_security off, a read that a policy would filter fails instead. The planner settings keep
-- every statement a lookup by key, whatever the statistics say. Functions in SQL are left out, so
-- that the planner can inline them, and use their caller's settings. So are a few helpers that
-- only our own routines call, because pinning costs time on each call.
create or replace function pin_settings() returns void language plpgsql as $$
declare
    routine regprocedure;
begin
    for routine in
        select pg_proc.oid from pg_proc join pg_language on pg_language.oid = prolang
        where pronamespace = 'deletion_cutover'::regnamespace and lanname = 'plpgsql'
            and provolatile = 'v'
            and proname not in (
                'refuse', 'require_fresh_snapshots', 'commit_durably', 'admit', 'await_fences',
                'end_refusals'
            )
    loop
        execute format(
            'alter function %s set search_path = deletion_cutover, public, pg_temp '
            'set row_security = off set jit = off set plan_cache_mode = force_generic_plan '
            'set enable_seqscan = off set enable_bitmapscan = off', routine
        );
    end loop;
end $$;

-- Built from values that a dump and a major upgrade keep as they are.
create or replace function live_catalog() returns table (object text, definition text)
language sql stable as $$
    select format('trigger %s on %s', tgname, relname),
        case
            when starts_with(tgname, 'boardreadyops_') then (tgenabled in ('O', 'A'))::text
            else concat_ws(
                ' ', tgenabled, tgtype, tgfoid::regprocedure, cardinality(tgattr), tgqual is null
            )
        end
    from pg_class join pg_trigger on tgrelid = pg_class.oid
    where relnamespace = 'public'::regnamespace
        and relname = any(array[
            'artifact_deletion_jobs', 'artifact_unlink_fences', 'artifacts', 'audit_events',
            'installations', 'legal_holds', 'release_runs', 'repositories'
        ]::name[])
        and (
            starts_with(tgname, 'a_deletion_cutover_') or tgname in (
                'boardreadyops_legal_hold_admission_guard',
                'boardreadyops_installation_unlink_guard',
                'boardreadyops_deletion_job_fence_guard',
                'boardreadyops_deletion_job_truncate_guard'
            )
        )
    union all
    select format('function %s(%s)', proname, oidvectortypes(proargtypes)), encode(sha256(
        convert_to(concat_ws(' ', prosrc, provolatile, proisstrict, prosecdef, proconfig), 'UTF8')
    ), 'hex')
    from pg_depend join pg_proc on pg_proc.oid = objid
    where refclassid = 'pg_namespace'::regclass and refobjid = 'deletion_cutover'::regnamespace
        and classid = 'pg_proc'::regclass
    union all
    select 'index artifact_unlink_fences_active_job_idx', indisunique::text from pg_index
    where indexrelid = to_regclass('public.artifact_unlink_fences_active_job_idx') and indisvalid
    union all
    select 'row security on ' || relname, relrowsecurity::text from pg_class
    where oid = any(array[to_regclass('public.legal_holds'), to_regclass('artifact_unlink_fences')])
$$;

create or replace function record_catalog() returns void language plpgsql as $$
begin
    delete from expected_catalog;
    insert into expected_catalog select * from live_catalog();
end $$;

-- An added function counts too, since an overload can take over a call.
create or replace function drift() returns setof text language plpgsql as $$
begin
    return query
    select object from expected_catalog expected full join live_catalog() live using (object)
    where expected.definition is distinct from live.definition
        and (select stage from state) = 'gated';
end $$;
