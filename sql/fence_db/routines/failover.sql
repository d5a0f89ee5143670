-- Going on after a standby's promotion, at a site that has declared its failover lossless.
--
-- No server can show that it received its primary's last commit, so that is the site's word. But it
-- can show that it was a streaming standby, and no restore. Without that, deletion pauses.

-- `reset_val` is the login's default, which commit_durably() does not hide.
create or replace function commits_wait_for_standby() returns boolean language sql stable as $$
    select current_setting('synchronous_standby_names') <> ''
        and reset_val in ('on', 'remote_apply')
    from pg_settings where name = 'synchronous_commit'
$$;

-- Today's epoch, one timeline back. A longer step could have a restore in its middle.
create or replace function epoch_before_promotion() returns text language sql as $$
    select regexp_replace(
        current_epoch(), '/\w+',
        '/' || lpad(upper(to_hex(('x' || timeline())::bit(32)::integer - 1)), 8, '0')
    )
$$;

-- Whether the last that this server replayed came by streaming, and no recovery target cut it short.
-- A restart forgets both positions, and a target cannot change without one.
create or replace function was_streaming() returns boolean language sql as $$
    select received >= pg_last_wal_replay_lsn()
        -- A standby that never reached a primary reports the start of the segment that it asked for.
        and (received - '0/0') % pg_size_bytes(current_setting('wal_segment_size')) > 0
        and not exists (
            select from pg_settings
            where name ~ '^recovery_target(_lsn|_name|_time|_xid)?$' and setting <> ''
        )
    from pg_last_wal_receive_lsn() received
$$;

-- Whether only a lossless failover lies between that epoch and now. The caller reads the epoch, as a
-- second reading could meet one that another worker has just moved on.
create or replace function failed_over_from(known_epoch text) returns boolean
language plpgsql as $$
begin
    if (known_epoch = epoch_before_promotion()) is not true then
        return false;
    end if;
    -- Workers renew it every minute. A standby with an older one was cut off, or is an old copy.
    return exists (select from witness where synchronous_at > now() - interval '5 minutes')
        and was_streaming() is true;
end $$;

-- Makes the new timeline the known one, so that the next failover is again one step.
create or replace function follow_failover() returns void language plpgsql as $$
begin
    perform from state where failed_over_from(epoch) for update;
    if found then
        perform commit_durably();
        -- A promotion looks like a crash until this, and a crash can look like a restore.
        perform record_refusals();
        update state set epoch = current_epoch();
        insert into pause_log (action, actor, reason)
        values ('failed-over', session_user, 'Now on timeline ' || timeline());
    end if;
end $$;

create or replace function declare_lossless(actor text, why text) returns void
language plpgsql as $$
begin
    if not commits_wait_for_standby() then
        perform refuse(
            'NotSynchronous',
            'a failover could lose commits here. Set synchronous_standby_names (with Patroni, '
            'synchronous_mode), and synchronous_commit to on or remote_apply',
            'B4403'
        );
    end if;
    perform commit_durably();
    -- The word is not given for a promotion that has already happened.
    perform latch_restore();
    update witness
    set lossless_by = actor, lossless_reason = why, lossless_since = now(), synchronous_at = now();
    insert into pause_log (action, actor, reason) values ('failover-lossless', actor, why);
end $$;

create or replace function withdraw_lossless(actor text, why text) returns void
language plpgsql as $$
begin
    perform commit_durably();
    update witness
    set lossless_by = null, lossless_reason = null, lossless_since = null, synchronous_at = null;
    insert into pause_log (action, actor, reason) values ('failover-pauses', actor, why);
end $$;
