-- A worker's steps after the unlink, and the guard on settling. Each step can be sent twice.

-- `tokens` and `outcomes` are keyed by job id. Each audit row has its fence's token as its id.
create or replace function complete_batch(
    actor text, tokens jsonb, outcomes jsonb, by_person boolean default false
) returns void language plpgsql as $$
declare
    events owed_audit[];
    erased text[];
begin
    -- Nobody saw these files go. If one turns up again, it still has its owners.
    perform remember(array(
        select job_claims(storage_path, installation_id, repository_id, release_run_id)
        from artifact_deletion_jobs
        where id = any(array(select key from jsonb_each_text(outcomes) where value = 'missing'))
    ));
    with completed as (
        update artifact_deletion_jobs job
        set status = 'completed', completed_at = now(), deletion_outcome = outcomes ->> id,
            lease_owner = null, lease_expires_at = null,
            last_error_class = null, last_error_message = null
        where id = any(array(select jsonb_object_keys(tokens)))
            and (lease_owner = actor or by_person)
        returning job_event(
            job, tokens ->> id, 'artifact.object.deleted', by_person, actor, jsonb_build_object(
                'outcome', deletion_outcome, 'bytes', artifact_bytes, 'sha256', artifact_sha256
            )
        ) as event, storage_path, deletion_outcome
    )
    select array_agg(event), array_agg(storage_path) filter (where deletion_outcome = 'deleted')
    into events, erased from completed;
    perform audit(events);
    perform end_claims(erased);
    delete from unseen_uploads
    where artifact_id = any(array(select subject_id from unnest(events)));
    delete from absences where job_id = any(array(
        select key from jsonb_each_text(outcomes) where value = 'deleted' or by_person
    ));
end $$;

-- `result` is one of fence_db.protocol.batches.Result.
create or replace function fail_fenced(worker text, fence uuid, result text, message text)
returns void language plpgsql as $$
declare
    job artifact_deletion_jobs;
begin
    select * into job from artifact_deletion_jobs where id = (
        select deletion_job_id from artifact_unlink_fences
        where token = fence and worker_id = worker and outcome is null
    );
    if not found then
        return;
    elsif result in ('in_doubt', 'untried') then
        perform defer(worker, array[job.id], 'unlink_not_attempted');
        return;
    elsif result = 'uncertain' then
        insert into quarantines values (fence, 'unlink_error') on conflict do nothing;
    end if;
    if result = 'rejected' or job.attempt_count >= job.max_attempts then
        perform give_up(worker, array[job.id], 'ArtifactObjectDeletionError', message);
    else
        perform boardreadyops_fail_artifact_deletion(
            job.id, worker, now(),
            now() + least(15 * 2 ^ (job.attempt_count - 1), 3600) * interval '1 second',
            true, 'ArtifactObjectDeletionError', message
        );
    end if;
end $$;

-- `outcomes` is keyed by job id. guard_settlement checks all that the application's settle would.
create or replace function settle_batch(worker text, tokens uuid[], outcomes jsonb)
returns void language plpgsql as $$
begin
    perform declare_worker(worker);
    update artifact_unlink_fences
    set settled_at = clock_timestamp(), outcome = outcomes ->> deletion_job_id
    where token = any(tokens) and outcome is null;
end $$;

-- The outcome that both the job and its audit row show.
create or replace function audited_outcome(job artifact_deletion_jobs, token uuid)
returns setof text language sql stable as $$
    select job.deletion_outcome from (
        select * from audit_row(token::text)
        union all
        -- The application's own completion gives its row a random id.
        select event_type, subject_id, metadata from audit_events
        where installation_id = job.installation_id and created_at = job.completed_at
        offset 0
    ) event
    where event_type = 'artifact.object.deleted' and subject_id = job.artifact_id
        and metadata ->> 'outcome' = job.deletion_outcome
    limit 1
$$;

create or replace function guard_settlement() returns trigger language plpgsql as $$
declare
    stack text;
    owner text := current_setting('deletion_cutover.worker', true);
    owner_named boolean;
    crashed boolean := has_crashed();
    any_failed boolean;
    any_slow boolean;
begin
    -- The application's settle has already checked that its caller owns the fence.
    get diagnostics stack = pg_context;
    owner_named := stack like '%boardreadyops_settle_artifact_unlink(text,text,uuid,text)%';
    if exists (
        select from settled fence
        left join lateral (
            select case
                when fence.outcome <> 'failed'
                    then fence.outcome = (select * from audited_outcome(job, fence.token))
                else job.status in ('available', 'dead_letter') and job.last_error_class is not null
            end as agrees
            from artifact_deletion_jobs job where job.id = fence.deletion_job_id offset 0
        ) evidence on true
        where evidence.agrees is not true or not case
            when (owner_named or fence.worker_id = owner)
                and fence.token not in (select token from quarantines) then true
            else (
                select true from audit_row(derived_id(fence.token::text, 'reconciled'))
            ) is not null
        end
    ) then
        perform refuse(
            'NotSettled',
            'only its owner, after an audited outcome, or `unlink-worker fences settle` '
            'settles a fence'
        );
    end if;

    -- An insert costs time even when it would add no row.
    select bool_or(outcome = 'failed'), bool_or(could_refuse(started_at, crashed))
    into any_failed, any_slow from settled;
    if any_failed then
        perform audit(array(
            select job_event(
                job, derived_id(fence.token::text, 'failed'), 'artifact.unlink_fence.failed', false,
                fence.worker_id,
                jsonb_build_object('token', fence.token, 'errorClass', job.last_error_class)
            )
            from settled fence join artifact_deletion_jobs job on job.id = fence.deletion_job_id
            where fence.outcome = 'failed'
        ));
    end if;
    if any_slow then
        insert into slow_fences (tenant)
        with slow as (select * from settled where could_refuse(started_at, crashed))
        select tenant_key from slow
        union
        select tenant from fence_owners where token = any(array(select token from slow));
    end if;
    delete from fence_owners where token = any(array(select token from settled));
    perform unlock_paths(array(select deletion_job_id from settled));
    delete from quarantines where token = any(array(select token from settled));
    return null;
end $$;

-- A person settles one fence of a stopped owner. `seen` is what they saw of the file.
create or replace function reconcile(
    fence_token uuid, verdict text, seen text, proof text, actor text, why text
) returns boolean language plpgsql as $$
declare
    fence artifact_unlink_fences;
    job artifact_deletion_jobs;
    outcomes jsonb;
begin
    select * into fence from artifact_unlink_fences
    where token = fence_token and outcome is null for update;
    if not found then
        return false;
    end if;
    select * into job from artifact_deletion_jobs where id = fence.deletion_job_id for update;

    perform audit(array[job_event(
        job, derived_id(fence.token::text, 'reconciled'), 'artifact.unlink_fence.reconciled', true,
        actor, jsonb_build_object(
            'token', fence.token, 'workerId', fence.worker_id, 'outcome', verdict, 'reason', why,
            'file', seen, 'jobStatus', job.status, 'stopProof', proof, 'login', session_user
        )
    )]);
    outcomes := jsonb_build_object(job.id, verdict);
    if verdict = 'failed' then
        perform defer(job.lease_owner, array[job.id], 'unlink_not_attempted');
    elsif job.status <> 'completed' then
        perform complete_batch(actor, jsonb_build_object(job.id, fence.token), outcomes, true);
    end if;
    perform settle_batch(fence.worker_id, array[fence.token], outcomes);
    return true;
end $$;
