-- Keeping an unresolved fence's job, its parents and its owners as they are.
--
-- A change to a parent does what a hold does: it stops new fences, waits for those that it would
-- affect, and lands. Only a fence that outlasts the wait refuses it.

-- This cannot wait, since it has the rows that the fences' completion needs.
create or replace function require_unfenced(job_ids text[], any_leased boolean) returns void
language plpgsql as $$
begin
    -- Only a leased job can gain a fence, so only there could an old snapshot miss one.
    if any_leased then
        perform require_fresh_snapshots();
    end if;
    if exists (select from unnest(job_ids) id, lateral (select from is_fenced(id) offset 0) its) then
        perform refuse('JobFenced', 'the unlink of this job is unresolved');
    end if;
end $$;

create or replace function guard_fenced_job() returns trigger language plpgsql as $$
begin
    -- An ORM may write every column back as it was.
    if (
        new.id, new.artifact_id, new.installation_id, new.repository_id, new.release_run_id,
        new.storage_driver, new.storage_path, new.deletion_reason, new.artifact_kind,
        new.artifact_role, new.artifact_sha256, new.artifact_bytes
    ) = (
        old.id, old.artifact_id, old.installation_id, old.repository_id, old.release_run_id,
        old.storage_driver, old.storage_path, old.deletion_reason, old.artifact_kind,
        old.artifact_role, old.artifact_sha256, old.artifact_bytes
    ) then
        return new;
    end if;
    perform require_unfenced(array[old.id], old.status = 'leased');
    return new;
end $$;

create or replace function guard_deleted_jobs() returns trigger language plpgsql as $$
begin
    perform require_unfenced(array_agg(id), bool_or(status = 'leased')) from gone;
    return null;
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

-- For a change that would give these installations' files a new name. A hold under that name does
-- not reach them if it is refused, and the application may never send it again. So they are paused.
create or replace function await_or_pause(tokens uuid[], owners text[]) returns void
language plpgsql as $$
begin
    perform await_or_refuse(tokens);
exception when sqlstate 'B4401' or query_canceled then
    perform remember_refusal(change_of(name))
    from (select distinct name from unnest(owners) owner, logins_of(owner) name) names;
    raise;
end $$;

-- The unresolved fences on these installations' files, for which no hold under `name` would wait.
create or replace function fences_unaware_of(name text, owners text[]) returns setof uuid
language sql stable as $$
    select token from artifact_unlink_fences
    where settled_at is null and name <> '' and not knows(token, array[name]) and exists (
        select from fenced_claims(deletion_job_id), linked_homes(installation, repository) home
        where home = any(owners)
    )
$$;

create or replace function guard_rename() returns trigger language plpgsql as $$
declare
    new_name text := tenant_name(new.account_login);
    renamed text[] := old.id || array(select namesakes_of(old.id));
begin
    perform require_fresh_snapshots();
    -- The application's guard comes next, and refuses while either login has a fence of its own.
    perform stop_fences(installation)
    from unnest(renamed || array(select installations_named(new_name))) installation;
    perform await_or_pause(array(
        select token from artifact_unlink_fences
        where tenant_key in (lower(old.account_login), lower(new.account_login))
            and settled_at is null
        union all
        select * from fences_unaware_of(new_name, renamed)
    ), case when new_name <> '' then array[old.id] end);
    return new;
end $$;

create or replace function guard_transfer() returns trigger language plpgsql as $$
begin
    perform require_fresh_snapshots();
    perform stop_fences(old.installation_id);
    perform pg_advisory_xact_lock_shared(leaving_lock(home)) from homes_of(null, old.id) home;
    perform join_if_reinstalled(home, new.installation_id) from homes_of(null, old.id) home
    where home <> new.installation_id;
    perform await_or_pause(array(
        select token from open_fences(), (
            select tenant_name(account_login) from installations where id = old.installation_id
        ) leaving (name)
        where case when name in (tenant, '') then
            old.id in (select repository from fenced_claims(job_id))
            and not knows_owners(token, new.installation_id, null)
        end
    ), array[old.installation_id]);
    return new;
end $$;

-- The job's own guard is not enough. It cannot wait, and in replica mode there is no cascade.
create or replace function guard_fenced_parent() returns trigger language plpgsql as $$
declare
    login text := to_jsonb(old) ->> 'account_login';
    tokens uuid[];
begin
    if new.id = old.id then
        return new;
    elsif tg_table_name = 'release_runs' then
        -- One statement may delete runs of every tenant, and row locks fill no lock table.
        perform from artifact_deletion_jobs
        where release_run_id = old.id and status = 'available' for update;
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
        -- The application's guard refuses while its login has any fence.
        perform stop_fences(id) from installations
        where tenant_name(account_login) = nullif(tenant_name(login), '');
        tokens := array(
            select token from artifact_unlink_fences fence
            where settled_at is null and (
                select old.id in (installation_id, repository_id)
                    or tenant_key = lower(login)
                from artifact_deletion_jobs where id = fence.deletion_job_id
            )
        );
    end if;
    perform await_or_refuse(tokens);
    return coalesce(new, old);
end $$;
