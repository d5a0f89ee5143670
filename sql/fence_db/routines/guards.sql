-- Keeping an unresolved fence's job, and that job's parents, as they are.

create or replace function guard_fenced_job() returns trigger language plpgsql as $$
begin
    -- Only a leased job can gain a fence, so only there could an old snapshot miss one.
    if old.status = 'leased' then
        perform require_fresh_snapshots();
    end if;
    if exists (select from is_fenced(old.id)) then
        perform refuse('JobFenced', 'the unlink of this job is unresolved');
    end if;
    return coalesce(new, old);
end $$;

-- The job's own guard is not enough. A cascade could deadlock with a completion before it reached
-- the job, and in replica mode there is no cascade.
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
