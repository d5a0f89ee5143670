-- The application's triggers before 0104.

create function public.boardreadyops_validate_artifact_deletion_job_scope() returns trigger
language plpgsql as $$
begin
    if not exists (
        select from public.release_runs run
        join public.repositories repository on repository.id = run.repository_id
        where run.id = new.release_run_id
            and repository.id = new.repository_id
            and repository.installation_id = new.installation_id
    ) then
        raise 'the run, repository and installation of a job must belong together'
            using errcode = 'check_violation';
    end if;
    return new;
end $$;

create trigger artifact_deletion_jobs_validate_scope
    before insert or update of installation_id, repository_id, release_run_id
    on public.artifact_deletion_jobs
    for each row execute function public.boardreadyops_validate_artifact_deletion_job_scope();

create function public.boardreadyops_validate_audit_event_scope() returns trigger
language plpgsql as $$
begin
    if new.repository_id is not null and not exists (
        select from public.repositories
        where id = new.repository_id and installation_id = new.installation_id
    ) or new.release_run_id is not null and not exists (
        select from public.release_runs
        where id = new.release_run_id and repository_id = new.repository_id
    ) or new.artifact_id is not null and not exists (
        select from public.artifacts where id = new.artifact_id and run_id = new.release_run_id
    ) or new.runner_registration_id is not null and not exists (
        select from public.runner_registrations
        where id = new.runner_registration_id and installation_id = new.installation_id
    ) then
        raise 'what an event names must belong together' using errcode = 'check_violation';
    end if;
    return new;
end $$;

create trigger audit_events_validate_scope before insert on public.audit_events
    for each row execute function public.boardreadyops_validate_audit_event_scope();

create function public.boardreadyops_keep_audit_events() returns trigger
language plpgsql as $$
begin
    -- A cascade arrives from inside the foreign key's own trigger.
    if tg_op = 'DELETE' and pg_trigger_depth() > 1 then
        return old;
    end if;
    raise 'audit events are append-only' using errcode = 'object_not_in_prerequisite_state';
end $$;

create trigger audit_events_append_only before update or delete on public.audit_events
    for each row execute function public.boardreadyops_keep_audit_events();
