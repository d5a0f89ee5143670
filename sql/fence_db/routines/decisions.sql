-- What a person decides about jobs that wait or were given up. None of it unlinks a file.

-- `decision` is one of fence_db.protocol.waiting.Decision. Says to how many jobs it applied.
create or replace function decide(decision text, job_ids text[], cause text, actor text, why text)
returns integer language plpgsql as $$
declare
    chosen text[];
begin
    perform require_fresh_snapshots();
    chosen := array(
        select id from artifact_deletion_jobs
        where id = any(job_ids) and last_error_class = cause
            and (status = 'available' or status = 'dead_letter' and decision <> 'confirmed_missing')
            and id not in (select * from fenced_jobs())
        for update skip locked
    );
    perform audit(array(
        select job_event(
            job, gen_random_uuid()::text, 'artifact.deletion_job.' || decision, true, actor,
            jsonb_build_object('reason', why, 'errorClass', cause, 'login', session_user)
        ) from artifact_deletion_jobs job where id = any(chosen)
    ));
    case decision
        when 'retried' then
            update artifact_deletion_jobs
            set status = 'available', available_at = now(), attempt_count = 0, completed_at = null
            where id = any(chosen);
            perform vouch_for_files(chosen) where cause = 'file_newer';
        when 'dismissed' then
            update artifact_deletion_jobs
            set status = 'dead_letter', completed_at = now(), last_error_class = 'dismissed',
                last_error_message = 'A person gave it up. The file was not touched.'
            where id = any(chosen);
        when 'confirmed_missing' then
            perform complete_batch(
                actor, jsonb_object_agg(id, gen_random_uuid()), jsonb_object_agg(id, 'missing'),
                by_person => true
            ) from unnest(chosen) id;
    end case;
    return cardinality(chosen);
end $$;
