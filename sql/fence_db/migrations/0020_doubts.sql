-- The restores since the first that may have been partial, that one included.
alter table witness add partial_restores integer not null default 0;

-- The next search looks for files that were modified since.
alter table witness add search_since timestamptz;

-- Files that were found written in a lost time. A later upload must not hide that.
create table doubted_files (path_key bigint primary key);

alter table pause_log drop constraint pause_log_action_check, add check (
    action in ('pause', 'resume', 'restored-whole', 'owners-lost', 'times-lost')
);
