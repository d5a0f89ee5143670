-- Keeping an unresolved fence's job, its parents and its owners as they are.
--
-- A change to a parent does what a hold does: it stops new fences, waits for those that it would
-- affect, and lands. Only a fence that outlasts the wait refuses it.

-- This cannot wait, since it has the row that the fence's completion needs.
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

create or replace function guard_job_truncate() returns trigger language plpgsql as $$
begin
    perform require_fresh_snapshots();
    if exists (select from open_fences()) then
        perform refuse('JobFenced', 'an unlink is unresolved');
    end if;
    return null;
end $$;

create or replace function await_or_refuse(tokens uuid[]) returns void language plpgsql as $$
begin
    if not await_fences(tokens) then
        perform refuse('OwnerFenced', 'the unlink of one of its files is unresolved; try again');
    end if;
end $$;

-- The application's guard comes next, and refuses while either login has a fence of its own.
create or replace function guard_rename() returns trigger language plpgsql as $$
begin
    perform require_fresh_snapshots();
    perform stop_fences(old.id);
    perform pg_advisory_xact_lock_shared(owner_lock(tenant_name(new.account_login)));
    perform await_or_refuse(array(
        select token from artifact_unlink_fences
        where tenant_key in (lower(old.account_login), lower(new.account_login))
            and settled_at is null
        union all
        select token from fence_owners
        where tenant in (select names_of(old.id, null)) and tenant_name(new.account_login) <> ''
            and not knows(token, array[tenant_name(new.account_login)])
    ));
    return new;
end $$;

create or replace function guard_transfer() returns trigger language plpgsql as $$
declare
    arriving text[];
begin
    perform require_fresh_snapshots();
    perform stop_fences(old.installation_id);
    arriving := array(select names_of(new.installation_id, null));
    perform await_or_refuse(array(
        select token from open_fences() fence
        where tenant in (select names_of(old.installation_id, null)) and exists (
            select from artifact_deletion_jobs job, file_keys(storage_path) key, claims_on(key)
            where job.id = fence.job_id and repository = old.id and not knows(token, arriving)
            offset 0
        )
    ));
    return new;
end $$;

-- The job's own guard is not enough. It cannot wait, and in replica mode there is no cascade.
create or replace function guard_fenced_parent() returns trigger language plpgsql as $$
declare
    tokens uuid[];
begin
    if tg_table_name = 'release_runs' then
        -- Only where it matters, since one statement may delete runs of every tenant.
        perform stop_fences(installation_id) from artifact_deletion_jobs
        where release_run_id = old.id and status = 'leased' group by installation_id;
        tokens := array(
            select fence.token from artifact_deletion_jobs job, lateral (
                select token from artifact_unlink_fences
                where deletion_job_id = job.id and settled_at is null offset 0
            ) fence
            where release_run_id = old.id
        );
    else
        perform stop_fences(coalesce(to_jsonb(old) ->> 'installation_id', old.id));
        tokens := array(
            select token from artifact_unlink_fences fence
            where settled_at is null and (
                select old.id in (installation_id, repository_id)
                    or tenant_key = lower(to_jsonb(old) ->> 'account_login')
                from artifact_deletion_jobs where id = fence.deletion_job_id
            )
        );
    end if;
    perform await_or_refuse(tokens);
    return coalesce(new, old);
end $$;
