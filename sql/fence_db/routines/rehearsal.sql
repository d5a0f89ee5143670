-- A worker's steps, run on the live tables as the caller and always rolled back. They fire the
-- application's own triggers, so they show what those need.

-- A few installations of each kind, since the application's triggers treat the kinds differently,
-- each with one of its jobs if it has one. A held tenant's jobs are left out.
create or replace function stand_ins() returns table (installation text, job text)
language plpgsql as $$
begin
    return query
    select chosen.* from (
        select lower(account_type) as type, suspended_at is null as active, min(id) as any_one
        from installations group by 1, 2
    ) kind, lateral (
        select account.id, its.id from installations account, lateral (
            select id from (
                select * from artifact_deletion_jobs where installation_id = account.id limit 20
            ) some_jobs
            where status <> 'leased' and storage_driver = 'local'
                and not exists (select from is_fenced(some_jobs.id))
            limit 1
        ) its
        where (lower(account_type), suspended_at is null) = (kind.type, kind.active)
            and length(account_login) between 1 and 256
            and tenant_name(account_login) not in (
                select tenant_name(tenant_id) from legal_holds where legal_holds.active
            )
        union all
        select any_one, null
        limit 3
    ) chosen;
end $$;

-- Null if the job is in use. A finished job serves too, unless the application forbids reviving it.
create or replace function lease_stand_in(worker text, job text) returns timestamptz
language plpgsql as $$
declare
    lease timestamptz;
begin
    update artifact_deletion_jobs
    set status = 'leased', lease_owner = worker, lease_expires_at = now() + interval '1 hour',
        attempt_count = 1, completed_at = null, deletion_outcome = null
    where id = (
        select id from artifact_deletion_jobs
        where id = job and (status <> 'leased' or lease_owner = worker)
            and not exists (select from is_fenced(job))
        for update skip locked
    )
    returning lease_expires_at into lease;
    return lease;
exception when integrity_constraint_violation or raise_exception then
    return null;
end $$;

create or replace function rehearse_on_job(step text, worker text, job text) returns boolean
language plpgsql as $$
declare
    token uuid := gen_random_uuid();
    tokens jsonb := jsonb_build_object(job, token);
    has_0104 boolean := to_regclass('public.artifact_unlink_fences') is not null;
    lease timestamptz;
    tenant text;
begin
    if step = 'begin' then
        perform take_turn();
    end if;
    lease := lease_stand_in(worker, job);
    if lease is null then
        return false;
    end if;
    select lower(account_login) into tenant from installations
    where id = (select installation_id from artifact_deletion_jobs where id = job);

    if step = 'begin' and (select stage from state) = 'gated' then
        perform begin_batch(worker, lease, tokens, (select volume from state), 0);
    end if;
    -- From here on, a pause or a shared path must not keep the job from going further.
    perform declare_judged(true);
    if step = 'begin' then
        if has_0104 and lease_stand_in(worker, job) is not null then
            if not pg_try_advisory_xact_lock(boardreadyops_hold_unlink_lock_key(tenant)) then
                return false;
            end if;
            perform boardreadyops_begin_artifact_unlink(job, worker, token);
        end if;
        return true;
    end if;

    insert into artifact_unlink_fences (token, deletion_job_id, tenant_key, worker_id)
    values (token, job, tenant, worker);
    if step = 'complete' then
        perform complete_batch(worker, tokens, jsonb_build_object(job, 'deleted'));
    else
        perform fail_fenced(worker, token, 'rejected', 'A rehearsal.');
    end if;
    if has_0104 then
        perform settle_batch(worker, array[token], jsonb_build_object(
            job, case step when 'complete' then 'deleted' else 'failed' end
        ));
    end if;
    return true;
end $$;

-- Raises what the step would raise. Says whether it could be run.
create or replace function rehearse(step text, installation text, job text) returns boolean
language plpgsql set lock_timeout = '200ms' as $$
declare
    worker constant text := 'rehearsal';
    ran boolean := true;
begin
    perform declare_worker(worker);
    case step
        when 'claim' then
            perform claim_batch(worker, 1, worker_protocol());
        when 'witness' then
            perform record_refusals();
            perform unpark();
            perform confirm_witness(null, jsonb_build_object('.', advance_witness(0, true)));
        when 'audit' then
            insert into audit_events (installation_id, event_type, actor_id, subject_type)
            values (installation, 'artifact.object.deleted', worker, 'artifact');
        else
            ran := rehearse_on_job(step, worker, job);
    end case;
    -- Deferred triggers would otherwise wait for a commit that never comes.
    set constraints all immediate;
    raise sqlstate 'B44RB';
exception when sqlstate 'B44RB' then
    return ran;
end $$;
