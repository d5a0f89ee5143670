-- Going on after a restore, once a person has checked the holds.

-- Some tables were made anew and others were not, so they are of different times. Or ours know
-- nothing of the volume's past. An epoch ends in table_oids(), with the database's oid second.
create or replace function is_partial_restore() returns boolean language sql as $$
    select bool_or(parts[1] = 'forgotten' or was is not distinct from present)
        and bool_or(was is distinct from present)
    from state, string_to_array(replace(epoch, '/rewound', ''), '/') parts, table_oids() oids,
        lateral (select cardinality(parts) - cardinality(oids)) tail (start),
        unnest(parts[start] || parts[start + 2:], oids) compared (was, present)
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

-- A file that was modified between then and now may be an upload that lost its row, unless it is
-- as old as its artifact. That vouch would hold for earlier spans too, so it starts after them.
create or replace function doubt_files_since(lost_since timestamptz) returns void
language plpgsql strict as $$
begin
    insert into vouched_files
    select id, uploaded_at + interval '1 minute' from artifacts
    where uploaded_at >= greatest(lost_since, (select max(until) from lost_times))
    on conflict do nothing;
    insert into lost_times values (lost_since, now()) on conflict do nothing;
end $$;

create or replace function accept_restore() returns void language plpgsql as $$
begin
    if is_partial_restore() then
        perform doubt_everything();
    else
        -- An upload's row can come 15 min after its file.
        perform doubt_files_since(last_vouched_at() - interval '15 minutes');
    end if;
    update witness set vouched_at = now(), needs_search = true;
end $$;

-- Pairs of times, between which a write to this artifact's file would be another's.
create or replace function doubted_times(artifact text) returns setof float8[]
language sql stable as $$
    select array_agg(array[date_part('epoch', greatest(since, own)), date_part('epoch', until)])
    from lost_times, (select max(until) from vouched_files where artifact_id = artifact) its (own)
$$;
