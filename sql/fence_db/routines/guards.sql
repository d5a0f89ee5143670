-- The triggers. Their names sort before the application's, so they fire first.

create or replace function skip_row() returns trigger language plpgsql as $$
begin
    return null;
end $$;

create or replace function forbid() returns trigger language plpgsql as $$
begin
    raise using message = tg_argv[0], errcode = coalesce(tg_argv[1], 'B4401');
end $$;

create or replace function guard_fenced_job() returns trigger language plpgsql as $$
begin
    -- An old snapshot can miss the fence only of a job that it sees as leased.
    if old.status = 'leased' then
        perform require_fresh_snapshots();
    end if;
    if exists (select from is_fenced(old.id)) then
        perform refuse('JobFenced', 'the unlink of this job is unresolved');
    end if;
    return coalesce(new, old);
end $$;

-- Refuses before the cascade, which could deadlock with a completion, and which does not happen at
-- all with foreign keys off.
create or replace function guard_fenced_parent() returns trigger language plpgsql as $$
begin
    if tg_table_name = 'release_runs' then
        perform from artifact_deletion_jobs job
        where release_run_id = old.id and exists (select from is_fenced(job.id) offset 0);
    else
        perform from artifact_unlink_fences fence
        where settled_at is null and (
            select old.id in (installation_id, repository_id)
            from artifact_deletion_jobs where id = fence.deletion_job_id
        );
    end if;
    if found then
        perform refuse('JobFenced', 'the unlink of one of its files is unresolved');
    end if;
    return coalesce(new, old);
end $$;

create or replace function guard_job_truncate() returns trigger language plpgsql as $$
begin
    perform require_fresh_snapshots();
    if exists (select from open_fences()) then
        perform refuse('JobFenced', 'an unlink is unresolved');
    end if;
    return null;
end $$;

create or replace function create_triggers() returns void language plpgsql as $$
declare
    guard record;
begin
    -- No error: that would crash an old worker, and the other loops in its process.
    create or replace trigger a_deletion_cutover_lock_out
        before update of status, lease_owner on artifact_deletion_jobs for each row
        when (
            coalesce(current_setting('deletion_cutover.worker', true), '') = '' and (
                new.status = 'leased' and new.lease_owner is distinct from old.lease_owner
                or old.status = 'leased' and new.last_error_class = 'lease_expired'
            )
        ) execute function skip_row();
    create or replace trigger a_deletion_cutover_job
        before delete or update of
            id, artifact_id, installation_id, repository_id, release_run_id, storage_driver,
            storage_path, deletion_reason, artifact_kind, artifact_role, artifact_sha256,
            artifact_bytes
        on artifact_deletion_jobs for each row execute function guard_fenced_job();
    create or replace trigger a_deletion_cutover_job_truncate
        before truncate on artifact_deletion_jobs execute function guard_job_truncate();

    create or replace trigger a_deletion_cutover_hold
        before insert or update of active, tenant_id, scope, scope_id on legal_holds
        for each row when (new.active) execute function admit_hold();
    create or replace trigger a_deletion_cutover_hold_landed
        after insert or update of active, tenant_id, scope, scope_id on legal_holds
        for each row when (new.active) execute function hold_landed();

    create or replace trigger a_deletion_cutover_fence
        before insert on artifact_unlink_fences for each row
        when (
            new.settled_at is null and current_setting('deletion_cutover.judged', true)
                is distinct from pg_current_xact_id()::text
        ) execute function admit_fence();
    create or replace trigger a_deletion_cutover_fence_edit
        before update on artifact_unlink_fences for each row
        when (
            old.settled_at is not null or new.settled_at is null
            or (new.token, new.deletion_job_id, new.tenant_key, new.worker_id, new.started_at)
                <> (old.token, old.deletion_job_id, old.tenant_key, old.worker_id, old.started_at)
        ) execute function forbid('a fence can only be settled, once');
    create or replace trigger a_deletion_cutover_settlement
        after update on artifact_unlink_fences referencing new table as settled
        execute function guard_settlement();
    create or replace trigger a_deletion_cutover_fence_delete
        before delete on artifact_unlink_fences for each row when (old.settled_at is null)
        execute function forbid('an unresolved fence cannot be deleted');
    create or replace trigger a_deletion_cutover_fence_truncate
        before truncate on artifact_unlink_fences
        execute function forbid('fences cannot be truncated; delete the settled ones');

    -- Cascades pass, and so does whatever the application allows itself for its other events.
    create or replace trigger a_deletion_cutover_audit
        before update or delete on audit_events for each row
        when (
            pg_trigger_depth() = 0 and (
                old.event_type like 'artifact.%' or old.event_type like 'legal_hold.%'
                or current_setting('session_replication_role') = 'replica'
            )
        ) execute function forbid('audit events are append-only', '55000');
    create or replace trigger a_deletion_cutover_audit_truncate
        before truncate on audit_events
        execute function forbid('audit events are append-only', '55000');

    create or replace trigger a_deletion_cutover_artifact
        before insert or update of storage_path on artifacts
        for each row execute function guard_artifact_path();
    create or replace trigger a_deletion_cutover_claim
        before delete or update of storage_path on artifacts
        for each row execute function remember_claim();
    create or replace trigger a_deletion_cutover_job_path
        before insert or update of storage_path on artifact_deletion_jobs
        for each row execute function guard_artifact_path();

    create or replace trigger a_deletion_cutover_rename
        before update of account_login on installations for each row
        when (lower(new.account_login) <> lower(old.account_login))
        execute function guard_owner_change();
    create or replace trigger a_deletion_cutover_uninstall
        before delete on installations for each row execute function guard_owner_change();
    create or replace trigger a_deletion_cutover_transfer
        before update of installation_id on repositories for each row
        when (new.installation_id <> old.installation_id) execute function guard_owner_change();
    create or replace trigger a_deletion_cutover_run_move
        before update of repository_id on release_runs for each row
        when (new.repository_id <> old.repository_id) execute function guard_owner_change();
    for guard in select unnest(array['installations', 'repositories', 'release_runs']) as parent
    loop
        execute format(
            'create or replace trigger a_deletion_cutover_parent before delete or update of id '
            'on %I for each row execute function guard_fenced_parent()', guard.parent
        );
        execute format(
            'create or replace trigger a_deletion_cutover_parents_claims before delete '
            'on %I for each row execute function remember_parents_claims()', guard.parent
        );
    end loop;

    perform reserve_0104();

    for guard in
        select tgrelid::regclass as guarded, tgname from pg_trigger
        where starts_with(tgname, 'a_deletion_cutover_') and xmin = pg_current_xact_id()::xid
    loop
        execute format('alter table %s enable always trigger %I', guard.guarded, guard.tgname);
    end loop;
end $$;
