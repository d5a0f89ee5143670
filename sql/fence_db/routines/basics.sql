-- What the other routines share.

-- The schema field tells fence_db that the message is ours, and so holds no tenant or path.
create or replace function refuse(reason text, message text, code text default 'B4401')
returns void language plpgsql as $$
begin
    raise using message = message, errcode = code, constraint = reason, schema = 'deletion_cutover';
end $$;

create or replace function require_fresh_snapshots() returns void language plpgsql as $$
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        perform refuse(
            'WrongIsolation', 'holds and fences need READ COMMITTED: an older snapshot hides them',
            'B4402'
        );
    end if;
end $$;

create or replace function commit_durably() returns void language plpgsql as $$
begin
    if current_setting('synchronous_commit') <> 'remote_apply' then
        set local synchronous_commit = on;
    end if;
end $$;

-- A UUID that can be computed again, to find the row that was written for `seed`.
create or replace function derived_id(seed text, label text) returns text
language sql immutable as $$
    select overlay(overlay(
        left(encode(sha256(textsend(seed || '/' || label)), 'hex'), 32)
        placing '8' from 13) placing '8' from 17)::uuid::text
$$;
