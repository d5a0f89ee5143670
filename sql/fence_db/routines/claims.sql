-- Leasing jobs, putting them off, and giving them back.

-- Only a transaction that has called this can lease a job. It also tells guard_settlement whose
-- fences the transaction may settle.
create or replace function declare_worker(worker text) returns void language sql as $$
    select set_config('deletion_cutover.worker', worker, true)
$$;

-- Increase this, and PROTOCOL in protocol/batches.py, when an earlier release's worker must not
-- erase any more. It then finishes its batch, and gets no other.
create or replace function worker_protocol() returns integer language sql immutable as $$
    select 4
$$;

-- What the application's fail does when it makes a dead letter, except that this never waits.
create or replace function give_up(worker text, job_ids text[], class text, message text)
returns void language plpgsql as $$
declare
    events owed_audit[];
begin
    with given_up as (
        update artifact_deletion_jobs job
        set status = 'dead_letter', completed_at = now(), lease_owner = null,
            lease_expires_at = null, last_error_class = class, last_error_message = message
        where id = any(job_ids) and lease_owner = worker
        returning job_event(
            job, gen_random_uuid()::text, 'artifact.object.deletion_failed', false, worker,
            jsonb_build_object('errorClass', class)
        ) as event
    )
    select array_agg(event) into events from given_up;
    perform audit(events);
end $$;

-- A deferral costs no attempt. Only another driver's job, which can never run, is given up.
-- `blockers` has, for each job, the tenant that it waits for.
create or replace function defer(
    worker text, job_ids text[], reason text, blockers text[] default null
) returns void language plpgsql as $$
declare
    delay interval := case reason
        when 'unlink_not_attempted' then interval '0'
        when 'tenant_busy' then interval '1 second'
        when 'begin_refused' then interval '1 minute'
        when 'file_unreachable' then interval '5 minutes'
        when 'file_just_written' then interval '5 minutes'
        when 'unresolved_fence' then
            (select least(now() - min(started_at), interval '5 minutes') from open_fences())
        else interval '30 minutes'
    end;
begin
    if reason = 'unsupported_storage_driver' then
        perform give_up(worker, job_ids, reason, 'Only local files are erased.');
        return;
    elsif reason in ('legal_hold', 'deletion_paused') then
        delay := park(job_ids, blockers, reason);
    end if;
    update artifact_deletion_jobs
    set status = 'available', available_at = clock_timestamp() + delay,
        lease_owner = null, lease_expires_at = null, attempt_count = greatest(attempt_count - 1, 0),
        last_error_class = reason, last_error_message = 'Deferred. The file was not touched.'
    where id = any(job_ids) and lease_owner = worker;
end $$;

-- Someone who tries the product out makes the database, its jobs and their files all at once. A
-- real site that moves may have a new ledger too, but not new accounts.
create or replace function is_trial() returns boolean language sql stable as $$
    select min(applied_at) > now() - interval '1 hour'
        and not exists (select from installations where created_at < now() - interval '1 hour')
    from cloud_schema_migrations
$$;

-- `lease` names this claim, so that a begin delayed on the wire cannot fence a later claim's jobs.
create or replace function claim_batch(worker text, size integer, protocol integer default null)
returns table (
    job_id text, installation text, lease timestamptz, path text, bytes integer, sha256 text,
    queued_at float8, in_trial boolean, doubted_times float8[]
) language plpgsql as $$
declare
    ids text[] := '{}';
    more text[];
    patience text := current_setting('lock_timeout');
begin
    perform require_fresh_snapshots();
    if protocol is distinct from worker_protocol() then
        perform refuse(
            'WorkerOutdated',
            'the database was upgraded, so this worker stands down; replace it with a newer one',
            'B4403'
        );
    elsif pause_reason() is not null then
        return;
    -- After the pause is read, since the resume that ends it asks for the search.
    elsif (select needs_search from witness) then
        return;
    end if;
    perform declare_worker(worker);
    -- Losing a lease in a crash is harmless, and the fence's commit flushes it anyway.
    set local synchronous_commit = off;
    perform pg_advisory_xact_lock(claim_lock());
    -- Before the application's claim does the same, with audit rows that could wait.
    perform give_up(lease_owner, array_agg(id), 'lease_expired', 'The lease ran out.') from (
        select id, lease_owner from artifact_deletion_jobs
        where status = 'leased' and lease_expires_at <= now() and attempt_count >= max_attempts
            and id not in (select * from fenced_jobs())
        for update skip locked
    ) spent group by lease_owner;
    -- It updates a lapsed job twice, and PostgreSQL then locks that job's parents.
    set local lock_timeout = '1ms';
    lease := clock_timestamp() + interval '120 seconds';
    -- The application's claim leases at most 100 jobs a call.
    while cardinality(ids) < size loop
        begin
            more := array(
                select deletion_job_id from boardreadyops_claim_artifact_deletions(
                    worker, now(), lease, size - cardinality(ids)
                )
            );
        exception when integrity_constraint_violation or data_exception or raise_exception
            or lock_not_available then
            perform set_config('lock_timeout', patience, true);
            ids := ids || array(select claim_one_by_one(worker, lease, size - cardinality(ids)));
            exit;
        end;
        ids := ids || more;
        exit when cardinality(more) < 100;
    end loop;
    perform set_config('lock_timeout', patience, true);
    return query
    select id, installation_id, lease, storage_path, artifact_bytes, artifact_sha256,
        date_part('epoch', created_at), (select is_trial()),
        (select * from doubted_times(job.artifact_id) where exists (select from lost_times))
    from artifact_deletion_jobs job where id = any(ids) order by available_at, created_at, id;
end $$;

-- The application's claim is one statement, so a single bad job fails it for all. This leases a
-- job at a time, and passes over one that cannot be written. A job with no attempt left gets one
-- more: giving it up would take an audit row, which may be just what the application refused.
create or replace function claim_one_by_one(worker text, lease timestamptz, size integer)
returns setof text language plpgsql as $$
declare
    candidate text;
    leased integer := 0;
    failure text;
begin
    for candidate in
        select id from artifact_deletion_jobs where status = 'leased' and lease_expires_at <= now()
        union all (
            select id from artifact_deletion_jobs
            where status = 'available' and available_at <= now()
            order by available_at, created_at, id
        )
    loop
        begin
            return query
            update artifact_deletion_jobs
            set status = 'leased', lease_owner = worker, lease_expires_at = lease,
                attempt_count = least(attempt_count + 1, max_attempts),
                last_error_class = null, last_error_message = null
            where id = (
                select id from artifact_deletion_jobs
                where id = candidate and not exists (select from is_fenced(candidate))
                    and (status = 'available' or lease_expires_at <= now())
                for update skip locked
            )
            returning id;
            leased := leased + found::integer;
            exit when leased >= size;
        exception when integrity_constraint_violation or data_exception or raise_exception then
            failure := sqlstate;
        end;
    end loop;
    if leased = 0 and failure is not null then
        perform refuse(
            'ClaimRefused',
            format('a constraint or trigger refuses to lease every job that is due (%s)', failure),
            'B4403'
        );
    end if;
end $$;

-- Returns leases that have no fence: `job_ids` of one claim, or, with a null `lease`, all of the
-- worker's after a claim whose answer was lost. The turn lets a begin that is still running end.
create or replace function give_back(
    worker text, lease timestamptz, reason text, job_ids text[]
) returns void language plpgsql as $$
begin
    if lease is null then
        perform pg_advisory_xact_lock(claim_lock());
    end if;
    perform take_turn();
    perform defer(worker, array(
        select id from artifact_deletion_jobs job
        where status = 'leased' and lease_owner = worker
            and (lease is null or lease_expires_at = lease and id = any(job_ids))
            and job.id not in (select * from fenced_jobs())
        for update skip locked
    ), reason);
end $$;
