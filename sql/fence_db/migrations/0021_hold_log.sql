-- What became of each row of legal_holds, and of each hold that did not land. Null is unknown.
create table hold_log (
    id uuid primary key,
    at timestamptz not null,
    -- A trigger saw it happen at that time, the hold's row states that time, or it happened at some
    -- time before it was noticed.
    timing text not null check (timing in ('seen', 'stated', 'noticed')),
    event text not null,
    -- As the hold spells it.
    tenant text not null,
    hold_id text,
    actor text,
    reason text
);

alter table state add hold_log_since timestamptz;

-- Whoever writes holds may already insert here, and needs no right to hold_log. So a new entry waits
-- in a row of `refusals`, which pauses nobody, until a worker moves it.
alter table refusals add entry hold_log, add actor text, add why text;
alter table refusals drop constraint refusals_reason_check, add check (
    reason in (
        'hold_refused', 'hold_maybe_refused', 'hold_unconfirmed', 'hold_deleted', 'hold_unmatched',
        'change_refused', 'log_entry'
    )
);
create index on refusals (tenant) where reason <> 'log_entry';
