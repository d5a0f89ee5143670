-- A site's word that a failover loses no commit, and when commits were last seen to wait for a
-- standby. All are null while that word is not given.
alter table witness
    add lossless_by text,
    add lossless_reason text,
    add lossless_since timestamptz,
    add synchronous_at timestamptz,
    add check (num_nulls(lossless_by, lossless_reason, lossless_since, synchronous_at) in (0, 4));

alter table pause_log drop constraint pause_log_action_check, add check (
    action in (
        'pause', 'resume', 'restored-whole', 'owners-lost', 'times-lost',
        'failover-lossless', 'failover-pauses', 'failed-over'
    )
);
