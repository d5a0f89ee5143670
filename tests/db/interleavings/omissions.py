"""Locks and checks to take out, each with a scenario that must then break a guarantee."""

from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple

from tests.db.interleavings import routines, scenarios


class Omission(NamedTuple):
    breaks: str
    scenario: Callable
    routines: str
    pattern: str
    replacement: str = ""

    @contextmanager
    def made(self, admin):
        originals = routines.rewrite(admin, self.routines, self.pattern, self.replacement)
        try:
            yield
        finally:
            routines.define(admin, originals)


_LOCK = r"perform pg_advisory_xact_lock.*;"
_STOP_FENCES = r"perform stop_fences[^;]*;"
_TURN = r"perform take_turn\(\);"

LOCKS = {
    "the hold's tenant lock": Omission("G1", scenarios.hold_on_a_co_owner, "admit_hold", _LOCK),
    "begin's tenant lock": Omission(
        "G1", scenarios.hold_on_a_co_owner, "try_owner", r"else .*", "else 1"
    ),
    "begin's owner lock": Omission(
        "G1", scenarios.transfer_to_a_held_tenant, "try_owner", r"then .*", "then 1"
    ),
    "a transfer's owner lock": Omission(
        "G1", scenarios.transfer_to_a_held_tenant, "guard_transfer", _STOP_FENCES
    ),
    "a rename's lock on the old names": Omission(
        "G1", scenarios.rename_of_a_co_owner_to_a_held_name, "guard_rename", _STOP_FENCES
    ),
    "a rename's lock on the new name": Omission(
        "G15", scenarios.rename_to_the_owners_name, "guard_rename", r"\|\| array\(.*\(new_name\)\)"
    ),
    "a deleted run's owner lock": Omission(
        "G15", scenarios.deletion_of_the_run, "guard_fenced_parent", _STOP_FENCES
    ),
    "a deleted installation's owner lock": Omission(
        "G15", scenarios.deletion_of_the_installation, "guard_fenced_parent", _STOP_FENCES
    ),
    # A writer polls until it has a lock, so it is given that of another path.
    "the writer's path lock": Omission(
        "G1", scenarios.held_tenants_artifact_on_the_path, "admit", r"span_start\(", "span_start(~"
    ),
    "the fence's path lock": Omission(
        "G1", scenarios.held_tenants_job_on_the_path, "lock_paths", r"insert into path_locks[^;]*;"
    ),
    "a pause's turn": Omission("G5", scenarios.pause_of_a_co_owner, "pause", _TURN),
    "begin's turn": Omission("G5", scenarios.pause_of_all_deletion, "begin_batch|judge", _TURN),
    "begin's lock on its jobs": Omission(
        "stall", scenarios.deletion_of_the_job, "lock_jobs", "for update skip locked"
    ),
}

# So that each of the other checks is seen to fail, too.
CHECKS = {
    "the hold's wait": Omission(
        "G4", scenarios.hold_on_the_owner, "admit_hold", r"not await_fences.* then", "false then"
    ),
    "the fence": Omission(
        "G2, G3",
        scenarios.release,
        "begin_batch",
        r"boardreadyops_begin_artifact_unlink\(.*?\)",
        "'authorized'",
    ),
    "begin's look for a live artifact": Omission(
        "G1",
        scenarios.artifact_on_the_path_under_repeatable_read,
        "judge",
        r"job.key = any\(live\)",
        "false",
    ),
    "the fence's flush": Omission("G2", scenarios.release, "judge", r"perform commit_durably\(\);"),
    "the guards of a fenced job": Omission(
        "G2, G3",
        scenarios.deletion_of_the_job,
        "require_unfenced|boardreadyops_guard_deletion_job_ownership",
        r"(perform refuse|raise).*;",
    ),
    "the claim's regard for fences": Omission(
        "G3",
        scenarios.second_worker_on_the_same_job,
        "boardreadyops_claim_artifact_deletions",
        "where settled_at is null",
        "where false",
    ),
    "the memory of a refusal": Omission(
        "G5", scenarios.hold_against_a_slow_batch, "admit_hold", r"perform remember_refusal.*;"
    ),
    "the tenant in a refusal": Omission(
        "G5",
        scenarios.hold_against_a_batch_that_stops,
        "unrecorded_refusals",
        r"where tenant_hash\(remembered\) = any\(hashes\)",
    ),
    "the path in a path's lock": Omission(
        "stall", scenarios.writes_on_unrelated_paths, "span_start", "path >> 17 << 16", "0::bigint"
    ),
    "owing an audit row that meets a lock": Omission(
        "stall",
        scenarios.hold_by_a_writer_that_locks_its_installation,
        "try_audit",
        r"SET (lock_timeout|application_name) TO .*",
    ),
    "owing a suspended user's audit rows": Omission(
        "stall", scenarios.write_for_two_suspended_users, "audit", "= 'user'", "= 'nobody'"
    ),
    "the end of a wait": Omission(
        "deadlock", scenarios.hold_on_the_owner, "await_fences", " and outcome is null"
    ),
    "writing what is owed": Omission(
        "G3",
        scenarios.write_for_two_suspended_users,
        "write_owed_audit",
        r"not try_audit\(events\)",
        "false",
    ),
}
