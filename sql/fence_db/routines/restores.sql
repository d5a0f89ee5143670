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
        perform spoil_epoch(as_partial => true) where exists (
            select from public.artifact_unlink_fences join audit_events on id = token::text
        );
    end if;
end $$;

-- What our tables concluded may be about rows that are gone.
create or replace function conclude_afresh() returns void language plpgsql as $$
begin
    perform note_stray_holds();
    -- A job that had been woken may be parked again. It waits for nobody, so a worker wakes it.
    insert into parked_jobs
    select id, '', 'deletion_paused' from artifact_deletion_jobs job
    where status = 'available' and is_parked(job) on conflict do nothing;
end $$;

-- A file comes before its row. The rest allows for clocks that differ.
create or replace function written_by(artifact artifacts) returns timestamptz
language sql stable as $$
    select artifact.uploaded_at + interval '2 seconds'
$$;

-- A file that was modified between then and now may be an upload that lost its row, unless it is
-- as old as its artifact.
create or replace function doubt_files_since(lost_since timestamptz) returns void
language plpgsql strict as $$
begin
    insert into vouched_files
    select id, written_by(artifacts) from artifacts where uploaded_at >= lost_since
    on conflict do nothing;
    insert into lost_times values (lost_since, now()) on conflict do nothing;
end $$;

create or replace function accept_restore() returns void language plpgsql as $$
declare
    -- An upload's row can come 15 min after its file.
    lost_since timestamptz := last_vouched_at() - interval '15 minutes';
begin
    perform doubt_files_since(lost_since);
    update witness set search_since = least(search_since, lost_since) where is_trial() is not true;
    update witness set partial_restores = partial_restores + 1
    where may_be_partial() or partial_restores > 0;
    perform conclude_afresh() where may_be_partial();
    perform withdraw_lossless('restore', 'This may be another cluster.') from witness
    where lossless_since is not null and may_be_partial();
    -- It may have lost a mount's adoption, and that mount may be down.
    perform forget_sightings();
    -- A job that had ended may be back, with its file.
    with revived as (delete from ended_claims returning *)
    insert into former_claims select * from revived;
    update witness set vouched_at = now(), needs_search = true;
end $$;

-- `modified` maps the files that a search found written since a lost time began to when. On a path
-- with another claim, an upload may have replaced a lost one. So may one since the resume.
create or replace function doubt_unexplained(modified jsonb) returns void language plpgsql as $$
declare
    resumed_at timestamptz := (select max(until) from lost_times);
begin
    insert into doubted_files
    select key from jsonb_each(modified) file (path, seconds), file_key(path) key,
        to_timestamp(seconds::float8) at
    where (select count(*) from claims_on(key)) > 1 or not exists (
        select from artifacts
        where file_key(storage_path) = key and at <= written_by(artifacts)
            and (resumed_at between at and uploaded_at) is not true
        offset 0
    ) on conflict do nothing;
end $$;

-- Pairs of times, between which a write to this artifact's file would be another's.
create or replace function doubted_times(artifact text) returns setof float8[]
language sql stable as $$
    select array_agg(array[date_part('epoch', greatest(since, own)), date_part('epoch', until)])
    from lost_times, (select max(until) from vouched_files where artifact_id = artifact) its (own)
$$;

-- For a begin. Maps the jobs whose file may have lost an owner to the cause.
create or replace function weigh_doubts(job_ids text[], findings jsonb) returns jsonb
language plpgsql as $$
begin
    if exists (select from lost_times) then
        insert into doubted_files
        select file_key(storage_path) from artifact_deletion_jobs
        where id = any(array(select key from jsonb_each_text(findings) where value = 'file_newer'))
        on conflict do nothing;
    end if;
    if (select partial_restores > 0 from witness) then
        return (select jsonb_object_agg(id, 'partial_restore'::text) from unnest(job_ids) id);
    end if;
    return (
        select coalesce(jsonb_object_agg(id, 'file_newer'::text), '{}') from artifact_deletion_jobs
        where id = any(job_ids) and exists (select from doubted_files) and exists (
            select from doubted_files where path_key = file_key(storage_path) offset 0
        )
    );
end $$;

create or replace function vouch_for_files(job_ids text[]) returns void language sql as $$
    insert into vouched_files
    select artifact_id, now() from artifact_deletion_jobs where id = any(job_ids)
    on conflict do nothing;
    delete from doubted_files where path_key = any(array(
        select file_key(storage_path) from artifact_deletion_jobs where id = any(job_ids)
    ))
$$;

-- `word` is one of fence_db.terminal.Word. That the last restore was whole mends no earlier one.
create or replace function vouch(word text, actor text, why text) returns void
language plpgsql as $$
begin
    perform from state for update;
    if latched_pause() = 'restored' then
        perform refuse('Restored', 'resume with --restored first', 'B4403');
    elsif word = 'restored-whole' and (select partial_restores from witness) > 1 then
        perform refuse(
            'PartialRestore', 'an earlier restore may have been partial too; see owners-lost',
            'B4403'
        );
    elsif word = 'times-lost' then
        update witness set search_since = null;
        delete from lost_times;
        delete from vouched_files;
        delete from doubted_files;
    else
        update witness set partial_restores = 0;
    end if;
    insert into pause_log (action, actor, reason) values (word, actor, why);
end $$;
