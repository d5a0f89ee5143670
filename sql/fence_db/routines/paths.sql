-- Keeping a new artifact or job, and a fence on the same path, from passing each other unseen.
--
-- A bulk import writes more paths than the server's lock table holds. So the lock is a row of
-- path_locks, whose exclusion constraint sees even uncommitted rows. Each path has a span of 65,536
-- numbers. A fence takes the whole span, and keeps its row until it is settled. A writer takes one
-- number, so writers do not meet each other. It deletes its row at once, which still excludes a
-- fence until its transaction ends.

create or replace function span_start(path bigint) returns bigint language sql immutable as $$
    select path >> 17 << 16
$$;

-- For a begin. Returns the paths that are being written, or are fenced.
create or replace function lock_paths(jobs candidate[]) returns bigint[]
language plpgsql set lock_timeout = '1ms' as $$
declare
    paths bigint[];
    half bigint[];
begin
    insert into path_locks
    select int8range(span_start(key), span_start(key) + 65536), min(id),
        case when count(*) > 1 then array_agg(id) end
    from unnest(jobs) group by key;
    return '{}';
exception when lock_not_available or exclusion_violation then
    paths := array(select distinct key from unnest(jobs));
    half := paths[:cardinality(paths) / 2];
    if half = '{}' then
        return paths;
    end if;
    return lock_paths(array(select job from unnest(jobs) job where key = any(half)))
        || lock_paths(array(select job from unnest(jobs) job where key <> all(half)));
end $$;

-- A lock passes to another of its jobs, if one is fenced.
create or replace function unlock_paths(job_ids text[]) returns void language plpgsql as $$
declare
    freed path_locks;
begin
    for freed in
        with gone as (delete from path_locks where job_id = any(job_ids) returning *)
        select * from gone where sharers is not null
    loop
        insert into path_locks
        select freed.span, heir, freed.sharers from unnest(freed.sharers) heir
        where exists (select from is_fenced(heir) offset 0) order by heir limit 1;
    end loop;
end $$;

-- A write waits for a fence on its path, unless it is a job whose owners the fence knows. A writer
-- with an older snapshot cannot see a fence end, so it is asked to try again.
create or replace function admit(claims former_claims[], live boolean) returns void
language plpgsql as $$
declare
    own_number bigint := pg_current_xact_id()::text::bigint & 65535;
    deadline timestamptz := clock_timestamp() + hold_wait();
    own_rows tid[];
    locked bigint[];
begin
    loop
        with taken as (
            insert into path_locks (span)
            select int8range(number, number + 1)
            from unnest(claims), lateral (select span_start(path_key) + own_number) its (number)
            on conflict do nothing returning ctid, span
        )
        select array_agg(ctid), array_agg(lower(span) - own_number) into own_rows, locked
        from taken;
        delete from path_locks where ctid = any(own_rows);

        -- A fence has no row there if it is older than the gate, or than a server crash.
        exit when cardinality(locked) = cardinality(claims) and not exists (
            select from unnest(claims) claim, lateral (select from fences_on(path_key) offset 0) its
        );
        claims := array(
            select claim from unnest(claims) claim
            left join unnest(locked) start on start = span_start(path_key)
            where not coalesce(
                (
                    select bool_and(
                        not live and knows_owners(token, claim.installation_id, claim.repository_id)
                    ) from fences_on(claim.path_key) token
                ),
                start is not null
            )
        );
        exit when claims = '{}';
        if current_setting('transaction_isolation') <> 'read committed' then
            perform refuse('PathFenced', 'this storage path was being erased; try again', '40001');
        elsif clock_timestamp() > deadline then
            perform refuse('PathFenced', 'this storage path is being erased; store it elsewhere');
        end if;
        perform pg_sleep(0.002);
    end loop;
end $$;

create or replace function admit_artifacts() returns trigger language plpgsql as $$
begin
    perform admit(
        array(select (file_key(storage_path), null, null)::former_claims from added), live => true
    );
    insert into unseen_uploads select id from added;
    return null;
end $$;

create or replace function admit_jobs() returns trigger language plpgsql as $$
begin
    perform admit(
        array(
            select claim from added job,
                job_claims(
                    lower(storage_path), job.installation_id, job.repository_id, release_run_id
                ) claim
            where deletion_outcome is null
        ),
        live => false
    );
    return null;
end $$;

create or replace function admit_run() returns trigger language plpgsql as $$
begin
    perform admit(
        array(
            select (file_key(storage_path), null, new.repository_id)::former_claims from (
                select storage_path from artifacts where run_id = new.id
                union
                select storage_path from artifact_deletion_jobs
                where release_run_id = new.id and deletion_outcome is null
            ) files
        ),
        live => false
    );
    return null;
end $$;

-- An artifact or a job that gets another path or parent leaves one claim and makes another.
create or replace function move_claim() returns trigger language plpgsql as $$
begin
    if tg_table_name = 'artifacts' then
        perform remember(array(select artifact_claims(old.storage_path, old.run_id)));
        perform admit(array(select artifact_claims(new.storage_path, new.run_id)), live => true);
        insert into unseen_uploads select new.id where new.storage_path <> old.storage_path;
    elsif old.deletion_outcome is null then
        perform remember(array(select job_claims(
            old.storage_path, old.installation_id, old.repository_id, old.release_run_id
        )));
        perform admit(array(select job_claims(
            new.storage_path, new.installation_id, new.repository_id, new.release_run_id
        )), live => false);
    end if;
    return null;
end $$;
