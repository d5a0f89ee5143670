-- Writing the application's audit rows, without ever waiting for it.
--
-- An insert there takes locks on the parent rows, and for a suspended user 0117's lock on the
-- account. The application takes those in any order, and may have them while it waits for a fence
-- of ours. So a row that could wait goes to owed_audit, in the same transaction, and a worker
-- writes it later.

-- False once the repository or the run has moved. The application refuses a row that names them.
create or replace function at_home(installation text, repository text, run text)
returns setof boolean language sql stable as $$
    select true
    where installation = (select installation_id from repositories where id = repository)
        and repository = (select repository_id from release_runs where id = run)
$$;

-- Writes all or none. A parent that moves or goes at this very moment violates a constraint.
create or replace function try_audit(events owed_audit[]) returns boolean
language plpgsql set lock_timeout = '1ms' as $$
begin
    insert into audit_events (
        id, installation_id, repository_id, release_run_id, event_type, actor_type, actor_id,
        subject_type, subject_id, metadata, created_at
    )
    select id, installation_id, home.repository_id, home.release_run_id, event_type, actor_type,
        actor_id, subject_type, subject_id, metadata, created_at
    from unnest(events) event left join lateral (
        select event.repository_id, event.release_run_id
        from at_home(event.installation_id, event.repository_id, event.release_run_id) offset 0
    ) home on true;
    return true;
exception when lock_not_available or check_violation or foreign_key_violation then
    return false;
end $$;

-- 0117's trigger sets a lock_timeout of its own, so its lock cannot be tried.
create or replace function audit(events owed_audit[]) returns void language plpgsql as $$
declare
    suspended text[] := array(
        select id from installations
        where id = any(array(select distinct installation_id from unnest(events)))
            and lower(account_type) = 'user' and suspended_at is not null
    );
    others owed_audit[] := array(
        select event from unnest(events) event where installation_id <> all(suspended)
    );
begin
    if others <> '{}' and not try_audit(others) then
        insert into owed_audit select * from unnest(events);
    elsif suspended <> '{}' then
        insert into owed_audit select * from unnest(events) where installation_id = any(suspended);
    end if;
end $$;

-- Writes some of what is owed to one account, and says whether it got on. It can wait only for
-- 0117's lock, and has no other of the application's by then. A deleted account's log went with it.
create or replace function write_owed_audit(installation text) returns boolean
language plpgsql as $$
declare
    events owed_audit[];
begin
    if not pg_try_advisory_xact_lock(audit_lock()) then
        return false;
    end if;
    events := array(
        select owed from owed_audit owed where installation_id = installation limit 500
    );
    if exists (select from installations where id = installation) and not try_audit(events) then
        return false;
    end if;
    delete from owed_audit where id = any(array(select id from unnest(events)));
    return found;
end $$;

-- The row that the application itself writes when a job ends, with `details` added. Events of our
-- own name no repository or run, since an audit row keeps those from being deleted.
create or replace function job_event(
    job artifact_deletion_jobs, event_id text, event_type text, by_person boolean, actor text,
    details jsonb
) returns owed_audit language sql stable as $$
    select (
        event_id, job.installation_id,
        case when event_type like 'artifact.object.%' then job.repository_id end,
        case when event_type like 'artifact.object.%' then job.release_run_id end,
        event_type, case when by_person then 'user' else 'system' end, left(btrim(actor), 256),
        'artifact', job.artifact_id,
        jsonb_build_object(
            'reason', job.deletion_reason, 'storageDriver', job.storage_driver,
            'attemptCount', job.attempt_count, 'itemType', job.artifact_kind,
            'scope', job.artifact_role
        ) || details,
        now()
    )::owed_audit
$$;

create or replace function audit_row(event_id text)
returns table (event_type text, subject_id text, metadata jsonb) language sql stable as $$
    select event_type, subject_id, metadata from audit_events where id = event_id
    union all
    select event_type, subject_id, metadata from owed_audit where id = event_id
$$;
