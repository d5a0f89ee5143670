"""What must not change in the SQL."""

import re

from fence_db import scripts

# A database records these, and refuses a release in which one differs. Add each new migration.
RELEASED = {
    "0001_tables": "f1c909601a3e0821",
    "0013_routines": "5c180c48e4fb0317",
    "0014_witness": "2339461a426bf4ea",
    "0015_refusals": "de84b6ee66d15600",
    "0016_owed_audit": "85206c4c8b894c97",
    "0017_owners": "b90adb1c34be1567",
    "0018_waiting": "79364a4582e1bf7d",
    "0019_restores": "d49f74d1366ce74e",
    "0020_doubts": "5ef18bd0ab69b601",
    "0021_hold_log": "2640d2098070625f",
    "0022_failover": "65c7649f223e3dbd",
    "0023_evidence": "ca8d0603fa835edd",
}


def test_no_released_migration_is_edited():
    checksums = {name: scripts.checksum(text)[:16] for name, text in scripts.migrations().items()}
    assert checksums == RELEASED


def test_migrations_hold_no_routine_and_routines_nothing_else():
    migrations = "\n".join(scripts.migrations().values())
    assert not re.search(r"(?i)create (or replace )?(function|trigger)|\bgrant\b", migrations)
    outside_bodies = re.sub(r"(?s)\$\$.*?\$\$|--[^\n]*", "", scripts.routines())
    statements = [each.strip() for each in outside_bodies.split(";")[:-1]]
    assert [each for each in statements if not each.startswith("create or replace function")] == []


def test_each_routine_has_one_definition():
    names = re.findall(r"create or replace function (\w+)", scripts.routines())
    assert len(names) == len(set(names))
