-- Going on after a restore, once a person has checked the holds. The application's tables may have
-- gone back without ours, so nothing here takes ours to be as old as the backup.

-- An upload since the backup may have replaced another's file with the same content, and lost its
-- row. An upload's row can come 15 min after its file.
create or replace function doubt_lost_time() returns void language plpgsql as $$
declare
    last_fenced_at timestamptz := (select max(started_at) from artifact_unlink_fences);
    lost_since timestamptz := (
        select least(last_vouched_at(), coalesce(last_fenced_at, gated_at)) from state
    ) - interval '15 minutes';
begin
    delete from lost_times where since = lost_since;
    insert into lost_times select lost_since, now() where lost_since is not null;
    insert into vouched_files
    select id, uploaded_at + interval '1 minute' from artifacts where uploaded_at >= lost_since
    on conflict do nothing;
end $$;

-- Pairs of times, between which a write to this artifact's file would be another's.
create or replace function doubted_times(artifact text) returns setof float8[]
language sql stable as $$
    select array_agg(array[date_part('epoch', greatest(since, own)), date_part('epoch', until)])
    from lost_times, (select max(until) from vouched_files where artifact_id = artifact) its (own)
$$;

create or replace function accept_restore() returns void language plpgsql as $$
begin
    perform doubt_lost_time();
    -- A job that had ended may be back, with its file.
    with revived as (delete from ended_claims returning *)
    insert into former_claims select * from revived;
    -- One that had been woken may be parked again. It waits for nobody, so a worker wakes it.
    insert into parked_jobs
    select id, '', 'deletion_paused' from artifact_deletion_jobs job
    where status = 'available' and is_parked(job) on conflict do nothing;
    update witness set vouched_at = now(), needs_search = true;
end $$;
