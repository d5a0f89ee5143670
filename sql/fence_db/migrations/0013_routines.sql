-- Which set of routines is installed, and the release that it came with.
alter table state add routines_checksum text, add routines_release integer[];
