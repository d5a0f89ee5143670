-- The triggers. Their names sort before the application's, so they fire first.

-- False in a logical replication worker. The publisher's guards have judged its rows, and an error
-- here would stop the subscription, so that no later hold arrives. A person who sets replica mode
-- is still guarded.
create or replace function is_local_write() returns boolean language plpgsql stable as $$
begin
    if pg_catalog.current_setting('session_replication_role') <> 'replica' then
        return true;
    end if;
    return not exists (
        select from pg_catalog.pg_stat_subscription where pid = pg_catalog.pg_backend_pid()
    );
end $$;

create or replace function skip_row() returns trigger language plpgsql as $$
begin
    return null;
end $$;

create or replace function forbid() returns trigger language plpgsql as $$
begin
    raise using message = tg_argv[0], errcode = coalesce(tg_argv[1], 'B4401');
end $$;

create or replace function create_triggers() returns void language plpgsql as $$
declare
    guard record;
begin
    perform reserve_0104();
    perform catch_up_hold_log();

    -- An old worker's claim gets no row. An error would crash the other loops in its process.
    create or replace trigger a_deletion_cutover_lock_out
        before update of status, lease_owner on artifact_deletion_jobs for each row
        when (
            coalesce(current_setting('deletion_cutover.worker', true), '') = '' and (
                new.status = 'leased' and new.lease_owner is distinct from old.lease_owner
                or old.status = 'leased' and new.last_error_class = 'lease_expired'
            ) and is_local_write()
        ) execute function skip_row();
    create or replace trigger a_deletion_cutover_job
        before update of
            id, artifact_id, installation_id, repository_id, release_run_id, storage_driver,
            storage_path, deletion_reason, artifact_kind, artifact_role, artifact_sha256,
            artifact_bytes
        on artifact_deletion_jobs for each row
        when (is_local_write()) execute function guard_fenced_job();
    create or replace trigger a_deletion_cutover_job_delete
        after delete on artifact_deletion_jobs referencing old table as gone
        when (is_local_write()) execute function guard_deleted_jobs();
    create or replace trigger a_deletion_cutover_job_truncate
        before truncate on artifact_deletion_jobs
        when (is_local_write()) execute function guard_job_truncate();

    -- Its name makes it fire before the next, which may pause for the hold's new login.
    create or replace trigger a_deletion_cutover_former_hold
        before update of active, tenant_id on legal_holds for each row
        when (old.active and is_local_write()) execute function stray_hold_ended();
    create or replace trigger a_deletion_cutover_hold
        before insert or update of active, tenant_id, scope, scope_id on legal_holds for each row
        when (new.active and is_local_write()) execute function admit_hold();
    create or replace trigger a_deletion_cutover_hold_landed
        after insert or update of active, tenant_id, scope, scope_id on legal_holds for each row
        when (new.active and is_local_write()) execute function hold_landed();
    create or replace trigger a_deletion_cutover_hold_deleted
        after delete on legal_holds for each row
        when (old.active and is_local_write()) execute function hold_deleted();
    create or replace trigger a_deletion_cutover_all_holds
        before truncate on legal_holds when (is_local_write()) execute function doubt_holds();
    create or replace trigger a_deletion_cutover_hold_log
        after insert or delete or update of id, active, tenant_id on legal_holds for each row
        when (is_local_write()) execute function log_hold();
    create or replace trigger a_deletion_cutover_all_holds_log
        before truncate on legal_holds when (is_local_write()) execute function log_hold();

    create or replace trigger a_deletion_cutover_fence
        before insert on artifact_unlink_fences for each row
        when (
            new.settled_at is null and current_setting('deletion_cutover.judged', true)
                is distinct from pg_current_xact_id()::text
            and is_local_write()
        ) execute function admit_fence();
    create or replace trigger a_deletion_cutover_fence_edit
        before update on artifact_unlink_fences for each row
        when (
            (
                old.settled_at is not null or new.settled_at is null
                or (new.token, new.deletion_job_id, new.tenant_key, new.worker_id, new.started_at)
                <> (old.token, old.deletion_job_id, old.tenant_key, old.worker_id, old.started_at)
            ) and is_local_write()
        ) execute function forbid('a fence can only be settled, once');
    create or replace trigger a_deletion_cutover_settlement
        after update on artifact_unlink_fences referencing new table as settled
        when (is_local_write()) execute function guard_settlement();
    create or replace trigger a_deletion_cutover_fence_delete
        before delete on artifact_unlink_fences for each row
        when (old.settled_at is null and is_local_write())
        execute function forbid('an unresolved fence cannot be deleted');
    create or replace trigger a_deletion_cutover_fence_truncate
        before truncate on artifact_unlink_fences when (is_local_write())
        execute function forbid('fences cannot be truncated; delete the settled ones');

    -- A cascade may remove audit rows. The application's own trigger guards its other events,
    -- except in replica mode.
    create or replace trigger a_deletion_cutover_audit
        before update or delete on audit_events for each row
        when (
            pg_trigger_depth() = 0 and (
                old.event_type like 'artifact.%' or old.event_type like 'legal_hold.%'
                or current_setting('session_replication_role') = 'replica'
            ) and is_local_write()
        ) execute function forbid('audit events are append-only', '55000');
    create or replace trigger a_deletion_cutover_audit_truncate
        before truncate on audit_events when (is_local_write())
        execute function forbid('audit events are append-only', '55000');

    create or replace trigger a_deletion_cutover_artifact
        after insert on artifacts referencing new table as added
        when (is_local_write()) execute function admit_artifacts();
    create or replace trigger a_deletion_cutover_claim
        after delete on artifacts referencing old table as gone
        when (is_local_write()) execute function remember_artifacts();
    create or replace trigger a_deletion_cutover_artifact_move
        after update of storage_path, run_id on artifacts for each row
        when ((new.storage_path, new.run_id) <> (old.storage_path, old.run_id) and is_local_write())
        execute function move_claim();
    create or replace trigger a_deletion_cutover_all_claims
        before truncate on artifacts
        when (is_local_write()) execute function remember_everything();

    create or replace trigger a_deletion_cutover_job_path
        after insert on artifact_deletion_jobs referencing new table as added
        when (is_local_write()) execute function admit_jobs();
    create or replace trigger a_deletion_cutover_job_claim
        after delete on artifact_deletion_jobs referencing old table as gone
        when (is_local_write()) execute function remember_jobs();
    create or replace trigger a_deletion_cutover_job_move
        after update of storage_path, installation_id, repository_id, release_run_id
        on artifact_deletion_jobs for each row
        when (
            (new.storage_path, new.installation_id, new.repository_id, new.release_run_id)
            <> (old.storage_path, old.installation_id, old.repository_id, old.release_run_id)
            and is_local_write()
        ) execute function move_claim();
    create or replace trigger a_deletion_cutover_all_job_claims
        before truncate on artifact_deletion_jobs
        when (is_local_write()) execute function remember_everything();

    create or replace trigger a_deletion_cutover_run_move
        after update of repository_id on release_runs for each row
        when (new.repository_id <> old.repository_id and is_local_write())
        execute function admit_run();
    create or replace trigger a_deletion_cutover_run
        before delete or update of repository_id on release_runs for each row
        when (is_local_write()) execute function remember_run();

    create or replace trigger a_deletion_cutover_transfer
        before update of installation_id on repositories for each row
        when (new.installation_id <> old.installation_id and is_local_write())
        execute function guard_transfer();
    create or replace trigger a_deletion_cutover_home
        before delete or update of installation_id on repositories for each row
        when (is_local_write()) execute function remember_home();

    create or replace trigger a_deletion_cutover_rename
        before update of account_login on installations for each row
        when (lower(new.account_login) <> lower(old.account_login) and is_local_write())
        execute function guard_rename();
    create or replace trigger a_deletion_cutover_uninstall
        after update of suspended_at on installations for each row
        when (old.suspended_at is null and new.suspended_at is not null and is_local_write())
        execute function join_takers();
    create or replace trigger a_deletion_cutover_name
        before delete or update of account_login on installations for each row
        when (is_local_write()) execute function remember_name();

    for guard in select unnest(array['installations', 'repositories', 'release_runs']) as parent
    loop
        execute format(
            'create or replace trigger a_deletion_cutover_parent before delete or update of id '
            'on %I for each row when (is_local_write()) execute function guard_fenced_parent()',
            guard.parent
        );
    end loop;
end $$;

-- An ordinary trigger does not fire in replica mode.
create or replace function enable_triggers_always() returns void language plpgsql as $$
declare
    guard record;
begin
    for guard in
        select tgrelid::regclass as guarded, tgname
        from pg_trigger join pg_class on pg_class.oid = tgrelid
        where starts_with(tgname, 'a_deletion_cutover_') and relnamespace = 'public'::regnamespace
    loop
        execute format('alter table %s enable always trigger %I', guard.guarded, guard.tgname);
    end loop;
end $$;
