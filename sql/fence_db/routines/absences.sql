-- One missing file is ordinary. A run of them, with their directories, is a wrong or absent mount
-- until a person says otherwise. The run is counted here, so that it spans batches and workers.

create or replace function directory_of(path text) returns bigint language sql immutable as $$
    select hashtextextended(regexp_replace(path, '[^/]*$', ''), 0)
$$;

-- The files that other jobs have erased from this one's path since it was queued.
create or replace function erased_since(job artifact_deletion_jobs)
returns table (sha256 text, bytes integer) language sql stable as $$
    select artifact_sha256, artifact_bytes from artifact_deletion_jobs
    where file_key(storage_path) = file_key(job.storage_path)
        and deletion_outcome = 'deleted' and completed_at >= job.created_at
$$;

-- Three absences in one directory weigh as if it were gone too, unless as many files are there. A
-- null finding is such a file, and the count starts again after it.
create or replace function with_runs(findings jsonb) returns jsonb language plpgsql as $$
declare
    absent text[] := array(select key from jsonb_each_text(findings) where value = 'absent');
    in_use bigint[];
begin
    if absent = '{}' and not exists (select from lone_absences) then
        return findings;
    end if;
    in_use := array(
        select directory_of(storage_path) from artifact_deletion_jobs
        where id = any(array(select key from jsonb_each_text(findings) where value is null))
    );
    delete from lone_absences where at < now() - interval '1 day';
    insert into lone_absences (job_id, directory)
    select id, directory_of(storage_path) from artifact_deletion_jobs where id = any(absent)
    on conflict do nothing;
    findings := findings || (
        select coalesce(jsonb_object_agg(job_id, 'absent_with_directory'::text), '{}')
        from lone_absences this where job_id = any(absent) and exists (
            select from lone_absences where directory = this.directory
            offset greatest(2, cardinality(array_positions(in_use, this.directory)))
        )
    );
    delete from lone_absences where directory = any(in_use);
    return findings;
end $$;

-- `findings` maps job ids to what a worker saw of their files: `absent`, `absent_with_directory`,
-- or a cause to wait. The result maps the jobs that must wait to the cause.
create or replace function weigh_findings(findings jsonb) returns jsonb language plpgsql as $$
declare
    absent text[] := array(select key from jsonb_each_text(findings) where value like 'absent%');
begin
    findings := with_runs(findings);
    if absent <> '{}' then
        delete from absences where not doubted and at < now() - interval '1 day';
        insert into absences (job_id)
        select id from artifact_deletion_jobs job
        where id = any(absent) and findings ->> id = 'absent_with_directory'
            and not exists (select from erased_since(job) offset 0)
        on conflict do nothing;
        update absences set doubted = true where job_id = any(absent) and not doubted and exists (
            select from absences earlier
            where not doubted or (
                select completed_at is null from artifact_deletion_jobs where id = earlier.job_id
            )
            offset 2
        );
    end if;
    return (
        select coalesce(jsonb_object_agg(job, cause), '{}') from (
            select key, value from jsonb_each_text(findings) where value not like 'absent%'
            union all
            select job_id, 'file_missing' from absences where job_id = any(absent) and doubted
            union all
            select never_seen(absent), 'file_missing' where absent <> '{}'
        ) waiting (job, cause)
    );
end $$;
