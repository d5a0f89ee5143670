-- When a worker or a person last vouched for the database.
alter table witness add vouched_at timestamptz;

alter table refusals drop constraint refusals_reason_check, add check (
    reason in (
        'hold_refused', 'hold_maybe_refused', 'hold_unconfirmed', 'hold_deleted', 'hold_unmatched',
        'change_refused'
    )
);

-- The former claims on erased files, for one that a backup brings back.
create table ended_claims (like former_claims);
alter table ended_claims replica identity full;
create index on ended_claims (path_key);

create index on former_homes (installation_id);
