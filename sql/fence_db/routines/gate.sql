-- Moving the state row from stage to stage. `claimant` names the DeletionCutover that asks. It is
-- null for the command line.

create or replace function require_ticket(claimant text, its_attempt integer, its_digest text)
returns void language plpgsql as $$
begin
    perform from state
    where (owner, attempt, digest) is not distinct from (claimant, its_attempt, its_digest)
    for update;
    if not found then
        perform refuse(
            'OwnedByAnother', 'another DeletionCutover, attempt or plan owns this database', 'B4403'
        );
    end if;
end $$;

create or replace function take_state(
    claimant text, its_attempt integer, its_digest text, replacing text
) returns void language plpgsql as $$
declare
    was state;
begin
    select * into was from state for update;
    if claimant is null and was.stage <> 'aborted' then
        return;
    elsif was.owner = claimant then
        if (its_attempt, was.stage <> 'aborted') <= (was.attempt, false) then
            perform refuse('AttemptOver', 'this attempt was aborted or replaced', 'B4403');
        end if;
    elsif was.owner is distinct from replacing and was.owner is not null and was.stage <> 'aborted'
    then
        perform refuse(
            'OwnedByAnother',
            format('DeletionCutover %s owns this database; abort or delete it first', was.owner),
            'B4403'
        );
    end if;
    update state set owner = claimant, attempt = its_attempt, digest = its_digest,
        stage = case when stage = 'aborted' then 'unprepared' else stage end;
end $$;

-- Until the gate, the fence table waits in our schema. Meanwhile the application's runner cannot
-- record 0104, under any number.
create or replace function reserve_0104() returns void language plpgsql as $$
begin
    create or replace trigger a_deletion_cutover_ledger
        before insert on cloud_schema_migrations for each row
        when (
            to_regclass('deletion_cutover.artifact_unlink_fences') is not null and (
                new.version = '0104_durable_artifact_unlink_fences'
                or to_regclass('public.artifact_unlink_fences') is not null
            ) and is_local_write()
        ) execute function forbid(
            'only the deletion cutover applies 0104, once old workers are proven stopped'
        );
    alter table cloud_schema_migrations enable always trigger a_deletion_cutover_ledger;
end $$;

-- No guard sees a rename or a transfer before the gate. So preparing notes each login and home, and
-- the gate keeps the logins that have changed.
create or replace function note_names() returns void language sql as $$
    insert into former_names (subject_id, tenant)
    select id, tenant_name(account_login) from installations
    except select subject_id, tenant from former_names;
    insert into former_homes select id, installation_id from repositories on conflict do nothing
$$;

create or replace function keep_changed_names() returns void language sql as $$
    delete from former_names using installations
    where installations.id = subject_id and tenant = tenant_name(account_login)
$$;

create or replace function abort_attempt(claimant text, its_attempt integer, its_digest text)
returns void language plpgsql as $$
begin
    perform from state for update;
    if (select stage from state) = 'gated' then
        perform refuse('AlreadyGated', '0104 is applied; pause deletion instead', 'B4403');
    end if;
    update state set stage = 'aborted', owner = claimant, attempt = its_attempt, digest = its_digest
    where owner is null or owner = claimant and attempt <= its_attempt;
    if found and exists (select from pg_trigger where tgname = 'a_deletion_cutover_ledger') then
        alter table cloud_schema_migrations disable trigger a_deletion_cutover_ledger;
    end if;
end $$;

-- The application's writes would queue behind a lock that waits, so this tries again and again.
create or replace function lock_tables() returns void language plpgsql as $$
declare
    tables text := 'artifact_deletion_jobs, artifact_unlink_fences, artifacts, audit_events, '
        'cloud_schema_migrations, installations, legal_holds, release_runs, repositories';
    -- To drop a trigger that this release lacks, even readers must be kept out.
    losing_a_trigger text := (
        select string_agg(distinct tgrelid::regclass::text, ', ') from pg_trigger
        where tgrelid = any(string_to_array(tables, ', ')::regclass[])
            and starts_with(tgname, 'a_deletion_cutover_') and not exists (
                select from pg_proc
                where oid in ('create_triggers'::regproc, 'reserve_0104'::regproc)
                    and prosrc ~ (tgname || '\M')
            )
    );
    deadline timestamptz := clock_timestamp() + interval '5 seconds';
begin
    -- Busy workers would otherwise leave no moment with no writer.
    perform pg_advisory_xact_lock(claim_lock());
    -- This mode stops no reader or writer, and waiting for it makes autovacuum yield.
    execute format('lock table %s in share update exclusive mode', tables);
    loop
        begin
            execute format('lock table %s in share row exclusive mode nowait', tables);
            if to_regclass('deletion_cutover.artifact_unlink_fences') is not null then
                lock table deletion_cutover.artifact_unlink_fences nowait;
            end if;
            if losing_a_trigger is not null then
                execute format('lock table %s nowait', losing_a_trigger);
            end if;
            return;
        exception when lock_not_available then
            if clock_timestamp() > deadline then
                perform refuse(
                    'Busy', 'a long transaction or a dump holds the tables; try again', '55P03'
                );
            end if;
            perform pg_sleep(0.001 + random() * 0.004);
        end;
    end loop;
end $$;

-- Nobody knows whether a stopped worker unlinked the files that it had leased, so each lease
-- becomes a fence that only a person can settle. `stopped` has the workers that a proof covers.
-- With `vouched`, a person has said that all are stopped.
create or replace function quarantine_leases(stopped jsonb, vouched boolean) returns void
language plpgsql as $$
declare
    live text;
    certain text[];
begin
    select min(lease_owner) filter (where worker_id is null and lease_expires_at > clock_timestamp()),
        array_agg(id) filter (where vouched or is_certain)
    into live, certain from artifact_deletion_jobs
    left join jsonb_to_recordset(stopped)
        as proof (worker_id text, leases_end timestamptz, is_certain boolean)
        on worker_id = lease_owner and lease_expires_at <= leases_end
    where status = 'leased';
    if live is not null then
        perform refuse(
            'LiveLease',
            format('worker %s holds a live lease; stop it and let the lease run out', live),
            'B4403'
        );
    end if;

    with fenced as (
        insert into artifact_unlink_fences (token, deletion_job_id, tenant_key, worker_id)
        select gen_random_uuid(), job.id,
            coalesce(nullif(left(lower(account_login), 256), ''), '(unknown)'), lease_owner
        from artifact_deletion_jobs job join installations on installations.id = installation_id
        where status = 'leased' and storage_driver = 'local'
            and not exists (select from is_fenced(job.id))
        returning token, deletion_job_id
    )
    -- Only this cause shows a fence's owner as stopped.
    insert into quarantines select token, 'cutover' from fenced where deletion_job_id = any(certain);
    perform note_fence_owners();
end $$;
