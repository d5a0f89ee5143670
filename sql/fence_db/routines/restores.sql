-- Going on after a restore, once a person has checked the holds.

-- Some tables of this database were made anew and others were not, so they are of different times.
-- Or ours know nothing of the volume's past.
create or replace function is_partial_restore() returns boolean language sql as $$
    select 'forgotten' = any(earlier) or (
        array[system_identifier::text, pg_database.oid::text] <@ earlier
        and table_oids() && earlier and not table_oids() <@ earlier
    )
    from state, string_to_array(epoch, '/') earlier, pg_control_system(), pg_database
    where datname = current_database()
$$;

-- Any file may have lost an owner, and what our tables concluded may be about rows that are gone.
create or replace function doubt_everything() returns void language plpgsql as $$
begin
    delete from lost_times;
    delete from vouched_files;
    insert into lost_times values ('-infinity', now());
    with revived as (delete from ended_claims returning *)
    insert into former_claims select * from revived;
    perform forget_sightings();
    perform note_stray_holds();
    -- A job that had been woken may be parked again. It waits for nobody, so a worker wakes it.
    insert into parked_jobs
    select id, '', 'deletion_paused' from artifact_deletion_jobs job
    where status = 'available' and is_parked(job) on conflict do nothing;
end $$;

-- An upload since the backup may have replaced another's file with the same content, and lost its
-- row. An upload's row can come 15 min after its file.
create or replace function doubt_lost_time() returns void language plpgsql as $$
declare
    lost_since timestamptz := last_vouched_at() - interval '15 minutes';
begin
    insert into lost_times select lost_since, now() where lost_since is not null
    on conflict do nothing;
    insert into vouched_files
    select id, uploaded_at + interval '1 minute' from artifacts where uploaded_at >= lost_since
    on conflict do nothing;
end $$;

create or replace function accept_restore() returns void language plpgsql as $$
begin
    if is_partial_restore() then
        perform doubt_everything();
    else
        perform doubt_lost_time();
    end if;
    update witness set vouched_at = now(), needs_search = true;
end $$;

-- Pairs of times, between which a write to this artifact's file would be another's.
create or replace function doubted_times(artifact text) returns setof float8[]
language sql stable as $$
    select array_agg(array[date_part('epoch', greatest(since, own)), date_part('epoch', until)])
    from lost_times, (select max(until) from vouched_files where artifact_id = artifact) its (own)
$$;
