-- Going on after a restore, once a person has checked the holds.

-- A physical restore takes every table back together. Tables that were made anew may come from
-- dumps of different times, which only a person can know. Two new servers give out the same oids.
create or replace function may_be_partial() returns boolean language sql as $$
    select not (table_oids() || system_identifier::text) <@ string_to_array(epoch, '/')
    from state, pg_control_system()
$$;

-- An audit row with a fence's token for its id is our workers'. If one is there before the gate,
-- the application's tables have come without ours.
create or replace function notice_earlier_gate() returns void language plpgsql as $$
begin
    if to_regclass('public.artifact_unlink_fences') is not null then
        update state set epoch = 'forgotten/rewound' where exists (
            select from public.artifact_unlink_fences join audit_events on id = token::text
        );
    end if;
end $$;

-- A lost time with no end stands for all times: a later upload to a path has its lost owner too.
-- There is one for each resume since the first restore that may have been partial.
create or replace function partial_doubts() returns bigint language sql stable as $$
    select count(*) from lost_times where until = 'infinity'
$$;

-- What our tables concluded may be about rows that are gone.
create or replace function conclude_afresh() returns void language plpgsql as $$
begin
    perform forget_sightings();
    perform note_stray_holds();
    -- A job that had been woken may be parked again. It waits for nobody, so a worker wakes it.
    insert into parked_jobs
    select id, '', 'deletion_paused' from artifact_deletion_jobs job
    where status = 'available' and is_parked(job) on conflict do nothing;
end $$;

-- A file that was modified between then and now may be an upload that lost its row, unless it is
-- as old as its artifact.
create or replace function doubt_files_since(lost_since timestamptz) returns void
language plpgsql strict as $$
begin
    insert into vouched_files
    select id, uploaded_at + interval '1 minute' from artifacts where uploaded_at >= lost_since
    on conflict do nothing;
    insert into lost_times values (lost_since, now()) on conflict do nothing;
end $$;

create or replace function accept_restore() returns void language plpgsql as $$
begin
    -- An upload's row can come 15 min after its file.
    perform doubt_files_since(last_vouched_at() - interval '15 minutes');
    -- By the clock, since a later lost time may start at now().
    insert into lost_times
    select clock_timestamp(), 'infinity' where may_be_partial() or partial_doubts() > 0;
    perform conclude_afresh() where may_be_partial();
    -- A job that had ended may be back, with its file.
    with revived as (delete from ended_claims returning *)
    insert into former_claims select * from revived;
    update witness set vouched_at = now(), needs_search = true;
end $$;

-- Pairs of times, between which a write to this artifact's file would be another's. No vouch for
-- one file counts against a partial restore.
create or replace function doubted_times(artifact text) returns setof float8[]
language sql stable as $$
    select array_agg(array[
        case when isfinite(until) then date_part('epoch', greatest(since, own)) else '-infinity' end,
        date_part('epoch', until)
    ]) from lost_times, (select max(until) from vouched_files where artifact_id = artifact) its (own)
$$;

-- A person can say this of the last restore. It does not mend an earlier one.
create or replace function trust_as_whole() returns void language plpgsql as $$
begin
    if latched_pause() = 'restored' then
        perform refuse('Restored', 'resume with --restored first', 'B4403');
    elsif partial_doubts() > 1 then
        perform refuse(
            'PartialRestore', 'an earlier restore may have been partial too; see --owners-lost',
            'B4403'
        );
    end if;
    delete from lost_times where until = 'infinity';
end $$;
