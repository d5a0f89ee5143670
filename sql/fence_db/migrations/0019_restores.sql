-- When a worker or a person last vouched for the database.
alter table witness add vouched_at timestamptz;

alter table refusals drop constraint refusals_reason_check, add check (
    reason in ('hold_refused', 'hold_maybe_refused', 'hold_unconfirmed', 'hold_deleted')
);
