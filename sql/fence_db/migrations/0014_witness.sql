-- The database's half of the witness. The other half is a file's name on the volume.
create table witness (
    only_row boolean primary key default true check (only_row),
    count bigint not null default 0,
    -- A hash of the holds and pauses that stood when the count last advanced.
    protections bigint not null default 0,
    -- The highest count that the volume is known to have stored, on its root and on each mount
    -- point below it.
    parts jsonb not null default '{".": 0}'
);
insert into witness default values;
