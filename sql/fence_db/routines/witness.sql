-- Noticing that the database went back in time, and so may have lost a hold.
--
-- The epoch shows a promotion or a restore that PostgreSQL itself can see. A disk snapshot or a
-- branch shows only against the volume: workers advance a count here, and then on the volume.

-- Some services refuse to tell. The witness then stands alone.
create or replace function timeline() returns text language plpgsql as $$
begin
    return left(pg_walfile_name(pg_current_wal_lsn()), 8);
exception when others then
    return null;
end $$;

-- Our state row's table, and those that we guard. Add another only at the end.
create or replace function table_oids() returns text[] language sql stable as $$
    select array_agg(to_regclass(name)::oid::text order by place) from unnest(array[
        'deletion_cutover.state', 'public.legal_holds', 'public.installations',
        'public.repositories', 'public.release_runs', 'public.artifacts',
        'public.artifact_deletion_jobs', 'public.artifact_unlink_fences'
    ]) with ordinality tables (name, place)
$$;

-- A physical restore or a promotion starts a timeline. A logical restore makes tables anew, and a
-- copy is another database.
create or replace function current_epoch() returns text language sql as $$
    select concat_ws(
        '/', system_identifier, timeline(), oids[1], pg_database.oid, array_to_string(oids[2:], '/')
    ) from pg_control_system(), pg_database, table_oids() oids where datname = current_database()
$$;

-- Pauses deletion as `restored`. The epoch is kept to tell later whether tables were made anew,
-- unless that is known already.
create or replace function spoil_epoch(as_partial boolean default false) returns void
language sql as $$
    update deletion_cutover.state set epoch = concat(
        case when as_partial then 'forgotten' else replace(epoch, '/rewound', '') end, '/rewound'
    )
$$;

create or replace function protections_hash() returns bigint language sql stable as $$
    select coalesce(bit_xor(hashtextextended(protection, 0)), 0) from (
        select concat_ws(' ', 'hold', id, tenant_id) from legal_holds where active
        union all
        select 'pause ' || tenant from tenant_pauses
        union all
        select 'refusal ' || id from refusals
        union all
        select 'pause' from state where paused
    ) standing (protection)
$$;

create or replace function last_vouched_at() returns timestamptz language sql stable as $$
    select coalesce(vouched_at, gated_at) from witness, state
$$;

-- A snapshot of a running server starts as after a crash. If no witness has advanced since, or
-- all went back with it, only the time shows that.
create or replace function started_late() returns boolean language sql stable as $$
    select has_crashed() and last_vouched_at() < pg_postmaster_start_time() - interval '5 minutes'
$$;

create or replace function is_restored_since(epoch text) returns boolean language sql as $$
    select case
        when epoch <> current_epoch() then not failed_over_from(epoch)
        else started_late()
    end
$$;

-- Before a write would hide it, or the restore is undone along with a hold placed meanwhile.
create or replace function latch_restore() returns void language sql as $$
    select spoil_epoch(may_be_partial()) from state
    where stage = 'gated' and epoch !~ 'rewound' and is_restored_since(epoch)
$$;

-- `seen` is the volume's count, read before this call. Returns the count that it must now store.
create or replace function advance_witness(seen bigint, forced boolean) returns bigint
language plpgsql as $$
declare
    standing bigint := protections_hash();
begin
    perform commit_durably();
    perform latch_restore();
    -- Our schema was made anew, if it knows nothing of the volume's past.
    perform spoil_epoch(as_partial => true) from witness where count = 0 and seen > 0;
    -- If the database is behind, take the volume's count and spoil the epoch. That pauses deletion
    -- until one resume.
    update witness set count = seen where count < seen;
    if found then
        perform spoil_epoch();
    end if;
    perform follow_failover();
    -- A restore's lost time begins at `vouched_at`. So it stands still during a pause, and for a
    -- worker that could not compare the whole volume, which never forces an advance.
    update witness set count = count + 1, protections = standing,
        vouched_at = case when forced and latched_pause() is null then now() else vouched_at end,
        synchronous_at = case
            when forced and lossless_since is not null and commits_wait_for_standby() then now()
            else synchronous_at
        end
    where forced or protections <> standing;
    return (select count from witness);
end $$;

-- `stored` maps parts to a count that each has stored.
create or replace function confirm_witness(marked_volume uuid, stored jsonb) returns void
language plpgsql as $$
begin
    -- Losing this in a crash only hides a copy of the volume that is a moment old.
    set local synchronous_commit = off;
    update witness
    set parts = (select jsonb_object_agg(key, greatest(value, stored -> key)) from jsonb_each(parts))
    where marked_volume = (select volume from state);
end $$;

-- A person says that these parts are in use. One that went back in time cannot show whether the
-- database did too, so that pauses deletion as a restore does. Says whether it did.
create or replace function accept_parts(stored jsonb) returns boolean language plpgsql as $$
declare
    went_back boolean := exists (select from witness, jsonb_each(parts) where value > stored -> key);
begin
    perform commit_durably();
    update witness set parts = parts || stored;
    perform spoil_epoch() where went_back;
    return went_back;
end $$;

-- Emptying the table of holds is how a restore of that table alone begins.
create or replace function doubt_holds() returns trigger language plpgsql as $$
begin
    perform spoil_epoch() where exists (select from legal_holds where active);
    return null;
end $$;

-- For a begin. The connection may lead to another database than it did a moment ago.
create or replace function require_witness(marked_volume uuid, seen bigint) returns void
language plpgsql as $$
begin
    if marked_volume is distinct from (select volume from state) then
        perform refuse('WrongVolume', 'the database knows another storage volume', 'B4403');
    elsif seen > (select count from witness) then
        perform refuse('Rewound', 'the database is older than its volume', 'B4403');
    end if;
    -- Or the fences to come would be taken for ones that were open at a crash or a failover.
    perform record_refusals() where has_crashed() and latched_pause() is null;
end $$;

-- `targets` maps symlinks to where they lead. What a search did not see may be on a mount that is
-- down. So only a person's word forgets a mount, and only a whole search of a new volume a symlink.
-- A mount that a worker finds after that search has the count -1, until a person adopts it.
-- Says whether the layout changed.
create or replace function record_survey(
    marked_volume uuid, targets jsonb, seen_mounts text[], mounts_are text
) returns boolean language plpgsql as $$
declare
    earlier_layout text := layout();
begin
    if marked_volume is distinct from (select volume from state) then
        return false;
    end if;
    update witness set parts = (
        select jsonb_object_agg(part, case
            when mounts_are <> 'seen' and part = any(seen_mounts) then greatest(parts -> part, '0')
            when parts ? part then parts -> part
            when surveyed = marked_volume then '-1'
            else '0'
        end) from (select jsonb_object_keys(parts) union select unnest(seen_mounts)) known (part)
        where mounts_are <> 'all' or part = any(seen_mounts || '{.}')
    );
    update witness set surveyed = marked_volume
    where surveyed is distinct from marked_volume and parts - '.' - seen_mounts = '{}';
    if found then
        delete from symlinks;
    end if;
    if layout() <> earlier_layout then
        perform forget_sightings();
        -- A copy without its times would take each file out of the time that a restore lost.
        perform doubt_files_since(max(until)) from lost_times;
    end if;
    insert into symlinks (target_key, link)
    select file_key(value), key from jsonb_each_text(targets)
    except select target_key, link from symlinks;
    return coalesce(layout() <> earlier_layout, false);
end $$;
