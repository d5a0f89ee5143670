-- Going on after a restore, once a person has checked the holds.

-- A physical restore takes every table back together. Tables that were made anew may come from
-- dumps of different times, which only a person can know.
create or replace function may_be_partial() returns boolean language sql stable as $$
    select not table_oids() <@ string_to_array(epoch, '/') from state
$$;

-- Any file may have lost an owner, and what our tables concluded may be about rows that are gone.
create or replace function doubt_everything() returns void language plpgsql as $$
begin
    delete from lost_times where since = '-infinity';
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

-- A file that was modified between then and now may be an upload that lost its row, unless it is
-- as old as its artifact. That vouch would hold for earlier spans too, so it starts after them.
create or replace function doubt_files_since(lost_since timestamptz) returns void
language plpgsql strict as $$
begin
    insert into vouched_files
    select id, least(uploaded_at + interval '1 minute', now()) from artifacts
    where uploaded_at >= greatest(lost_since, (select max(until) from lost_times))
    on conflict do nothing;
    insert into lost_times values (lost_since, now()) on conflict do nothing;
end $$;

create or replace function accept_restore() returns void language plpgsql as $$
begin
    -- An upload's row can come 15 min after its file.
    perform doubt_files_since(last_vouched_at() - interval '15 minutes');
    perform doubt_everything() where may_be_partial();
    update witness set vouched_at = now(), needs_search = true;
end $$;

-- Pairs of times, between which a write to this artifact's file would be another's. Against a
-- partial restore only a later vouch counts, since the artifact's own upload shows no other owner.
create or replace function doubted_times(artifact text) returns setof float8[]
language sql stable as $$
    select array_agg(array[date_part('epoch', start), date_part('epoch', lost.until)])
    from lost_times lost, lateral (
        select greatest(since, max(until)) from vouched_files
        where artifact_id = artifact and (since > '-infinity' or until > lost.until)
    ) its (start)
$$;
