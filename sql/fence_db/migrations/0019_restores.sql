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

-- What a restore may have lost: the symlinks that a search had found, and the rows of files that
-- were written at these times. A vouched file is its artifact's own, unless it was written later.
alter table witness add needs_search boolean not null default false;
create table lost_times (since timestamptz primary key, until timestamptz not null);
create table vouched_files (artifact_id text, until timestamptz, primary key (artifact_id, until));

-- Installations that may turn out to be one account's, as long as news of an uninstall may come.
create table possible_reinstalls (
    installation_id text not null,
    other_id text not null,
    until timestamptz not null
);
alter table possible_reinstalls replica identity full;
create index on possible_reinstalls (installation_id);

-- The last artifact whose file a worker has looked for, and those whose file nobody has seen. With
-- a unique key, one writer could wait for another.
alter table witness
    add checked_upload_at timestamptz not null default '-infinity',
    add checked_upload_id text not null default '',
    add layout_changed_at timestamptz;
create table unseen_uploads (artifact_id text not null);
alter table unseen_uploads replica identity full;
create index on unseen_uploads (artifact_id);
