-- Migration 0104: its triggers. A repair runs this file again.

create or replace trigger boardreadyops_legal_hold_admission_guard
    before insert or update of active, tenant_id, scope, scope_id on public.legal_holds
    for each row execute function public.boardreadyops_guard_legal_hold_admission();

create or replace trigger boardreadyops_installation_unlink_guard
    before delete or update of account_login on public.installations
    for each row execute function public.boardreadyops_guard_installation_while_unlinking();

create or replace trigger boardreadyops_deletion_job_fence_guard
    before delete or update of
        artifact_id, installation_id, repository_id, release_run_id, storage_driver, storage_path
    on public.artifact_deletion_jobs
    for each row execute function public.boardreadyops_guard_deletion_job_ownership();

create or replace trigger boardreadyops_deletion_job_truncate_guard
    before truncate on public.artifact_deletion_jobs
    for each statement execute function public.boardreadyops_guard_deletion_job_truncate();
