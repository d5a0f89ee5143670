"""A database that went back in time, and a volume that is an old copy."""

import shutil

import pytest

from tests.db.harness.processes import obeying_permissions, wait_for
from tests.db.harness.site import WITNESS
from tests.support import seed


def put_back(site, backup):
    epoch = "select deletion_cutover.timeline()"
    before = site.value(epoch)
    site.server.put_back(backup)
    site.restart_server()
    assert site.value(epoch) == before


def count_on(root):
    return max((int(file.stem) for file in root.glob(f"{WITNESS}/*")), default=0)


@pytest.mark.parametrize("lost", ["hold", "pause", "refusal"])
def test_d26_a_backup_put_back_pauses_deletion_before_any_unlink(lone_site, lost):
    site = lone_site
    stuck, *jobs = site.queue(count=21)
    site.unlink_worker("storage", "adopt")
    backup = site.server.copy_data("backup")
    if lost == "hold":
        seed.add_hold(site.web, "acme")
    elif lost == "pause":
        site.fence_db("pause", "--tenant", "acme", "--by", "responder", login="worker")
    else:
        site.fence(stuck)
        site.refuse_a_hold()
    site.drain()

    put_back(site, backup)
    for _ in range(2):
        assert "restored" in site.drain(exits=1).text
    assert site.kept(jobs) == jobs
    assert site.fence_db("status", "--json").json["paused"] == "restored"

    site.resume("--restored")
    site.drain()
    assert site.kept(jobs) == []


@pytest.mark.parametrize("command", [["run", "--until-empty"], ["storage", "adopt"]], ids=" ".join)
def test_d26_a_volume_that_is_refused_still_shows_a_restore(lone_site, command):
    site = lone_site
    site.queue()
    site.unlink_worker("storage", "adopt")
    backup = site.server.copy_data("backup")
    copy = shutil.copytree(site.root, site.folder / "copy")
    seed.add_hold(site.web, "acme")
    site.drain()

    put_back(site, backup)
    shutil.copytree(copy, site.root, dirs_exist_ok=True)
    assert "copied over an earlier copy" in site.unlink_worker(*command, exits=1).text
    assert site.fence_db("status", "--json").json["paused"] == "restored"


def test_d40_a_worker_on_an_old_copy_does_not_shorten_the_time_that_a_restore_lost(site):
    vouched_at = "select vouched_at from deletion_cutover.witness"
    site.queue()
    site.unlink_worker("storage", "adopt")
    copy = shutil.copytree(site.root, site.folder / "copy")
    site.drain()
    before = site.value(vouched_at)

    seed.add_hold(site.web, "acme")
    assert "old copy" in site.drain(exits=1, ARTIFACT_STORAGE_ROOT=copy).text
    assert site.value(vouched_at) == before


def test_d26_a_running_worker_remembers_a_hold_that_met_no_job(lone_site):
    site = lone_site
    jobs = seed.add_jobs(site.web, [site.tenant()], 20, due_in="1 hour")
    seed.write_files(site.root, [job.path for job in jobs])
    worker = site.start_worker(lanes=2)
    first = wait_for(lambda: count_on(site.root), "the worker's first count")
    backup = site.server.copy_data("backup")
    seed.add_hold(site.web, "acme")
    wait_for(lambda: count_on(site.root) > first, "the worker to see the hold")

    put_back(site, backup)
    site.wake_jobs()
    wait_for(lambda: worker.metrics().get("unlink_deletion_paused:restored"), "the pause")
    assert site.kept(jobs) == jobs


def test_d26_a_worker_that_cannot_erase_still_remembers_a_hold(lone_site):
    site = lone_site
    jobs = site.queue(count=20)
    site.unlink_worker("storage", "adopt")
    site.owner.execute("revoke all on audit_events from deletion_cutover_worker")
    worker = site.start_worker()
    worker.wait_event("waiting", reason="PermissionDenied")
    wait_for(lambda: count_on(site.root) == 2, "the counts of the adoption and the start")
    backup = site.server.copy_data("backup")
    seed.add_hold(site.web, "acme")
    wait_for(lambda: count_on(site.root) > 2, "the worker to see the hold")
    worker.kill()

    put_back(site, backup)
    site.owner.execute("grant insert, select on audit_events to deletion_cutover_worker")
    assert "restored" in site.drain(exits=1).text
    assert site.kept(jobs) == jobs


def test_d26_a_backup_from_before_an_erasure_shows_even_if_the_volume_is_adopted_anew(lone_site):
    site = lone_site
    site.queue()
    backup = site.server.copy_data("backup")
    site.drain()
    put_back(site, backup)
    jobs = site.queue("globex")
    site.unlink_worker("storage", "adopt", "--replace")
    assert "restored" in site.drain(exits=1).text
    assert site.kept(jobs) == jobs


def test_d26_a_restore_from_before_the_gate_still_pauses_after_the_next_gate(prepared):
    site, jobs = prepared, prepared.queue(count=3)
    site.unlink_worker("storage", "adopt")
    site.owner.execute("update deletion_cutover.witness set count = 0, parts = default")
    assert "NotMigrated" in site.drain(exits=1).text
    site.migrate()
    assert "restored" in site.drain(exits=1).text
    assert site.kept(jobs) == jobs


def test_d26_only_a_resume_that_names_the_restore_ends_its_pause(site):
    jobs = site.queue(count=3)
    site.unlink_worker("storage", "adopt")
    site.owner.execute("update deletion_cutover.witness set count = 0, parts = default")
    site.drain(exits=1)
    assert "may have lost holds" in site.resume(exits=1).text
    site.drain(exits=1)
    assert site.kept(jobs) == jobs
    site.resume("--restored")
    site.vouch("restored-whole")
    site.drain()
    assert site.kept(jobs) == []


def test_d26_a_dump_that_is_restored_over_schema_public_alone_pauses_deletion(site):
    jobs, restore = site.queue(count=3), site.dump()
    seed.add_hold(site.web, "acme")
    site.drain()

    site.admin.execute("drop schema public cascade; create schema public")
    site.admin.execute("grant all on schema public to public")
    restore(check=False)
    assert "restored" in site.drain(exits=1).text
    assert site.kept(jobs) == jobs


def test_d26_a_restore_of_the_holds_alone_pauses_deletion(site):
    jobs = site.queue(count=3)
    seed.add_hold(site.web, "acme")
    site.owner.execute("truncate legal_holds")
    assert "restored" in site.drain(exits=1).text
    assert site.kept(jobs) == jobs


def test_d26_a_database_swapped_between_claim_and_begin_fences_nothing(site):
    """As behind a pooler, where the worker sees no connection end."""
    site.queue("first")
    site.drain()
    jobs = site.queue(count=3)
    worker, go_on = site.park_worker("after claim")
    site.owner.execute("update deletion_cutover.witness set count = 0, parts = default")
    go_on()
    wait_for(lambda: worker.metrics().get("unlink_deletion_paused:restored"), "the pause")
    worker.stop()
    assert (site.kept(jobs), site.fences("outcome is distinct from 'deleted'")) == (jobs, [])
    assert {site.job(job).attempt_count for job in jobs} == {0}


def test_an_old_copy_of_the_volume_is_refused_until_it_is_adopted(site):
    site.queue("first")
    site.drain()
    copy = {"ARTIFACT_STORAGE_ROOT": shutil.copytree(site.root, site.folder / "copy")}
    site.queue("second")
    site.drain()
    jobs = site.queue(count=3)

    assert "old copy" in site.drain(exits=1, **copy).text
    assert "StaleVolume" in site.unlink_worker("preflight", exits=1, **copy).text
    assert site.outcomes(jobs) == ["available"] * 3

    assert "paused" in site.unlink_worker("storage", "adopt", "--replace", **copy).text
    assert "restored" in site.drain(exits=1, **copy).text
    site.resume("--restored")
    site.drain(**copy)
    assert site.causes(jobs) == ["file_missing"] * 3


def test_a_copy_falls_behind_although_nothing_is_erased_or_held_or_stored(site):
    jobs = seed.add_jobs(site.web, [site.tenant()], 3, due_in="1 hour")
    seed.write_files(site.root, [job.path for job in jobs])
    site.drain()
    copy = shutil.copytree(site.root, site.folder / "copy")
    site.drain()

    site.let_time_pass()
    assert "old copy" in site.drain(exits=1, ARTIFACT_STORAGE_ROOT=copy).text
    site.drain()
    assert site.kept(jobs) == []


def test_a_copy_falls_behind_with_an_erasure(site):
    site.queue("first")
    worker = site.start_worker()
    site.wait_until_empty()
    wait_for(lambda: count_on(site.root) > 1, "the first count, and one for the erasure")
    worker.stop()


def test_an_old_copy_of_the_volume_is_no_evidence_for_a_settlement(site):
    site.unlink_worker("storage", "adopt")
    copy = shutil.copytree(site.root, site.folder / "copy")
    site.queue("first")
    site.drain()
    lease = site.fence(*site.queue())
    result = site.settle(lease.worker, "--stopped", "--yes", exits=1, ARTIFACT_STORAGE_ROOT=copy)
    assert result.json["left"] == 1


def test_many_workers_advance_one_count_and_never_doubt_each_other(site):
    tenant = site.tenant()
    site.unlink_worker("storage", "adopt")
    workers = [site.start_worker(lanes=2) for _ in range(3)]

    def churn():
        site.queue(tenant, 20)
        seed.add_hold(site.web, "another")
        return count_on(site.root) > 15

    wait_for(churn, "the count to advance")
    for worker in workers:
        worker.stop()
        assert worker.events("waiting") == []
    assert site.value("select count from deletion_cutover.witness") == count_on(site.root)
    assert site.fence_db("status", "--json").json["paused"] is None


def test_no_file_goes_while_a_hold_cannot_be_witnessed(site):
    site.queue("first")
    site.drain()
    (site.root / WITNESS).chmod(0o555)
    seed.add_hold(site.web, "held")
    jobs = site.queue()
    assert WITNESS in site.unlink_worker("preflight", exits=1, prefix=obeying_permissions()).text
    worker = site.start_worker(prefix=obeying_permissions())
    wait_for(lambda: worker.why_not_ready() == "VolumeNotWritable", "the breaker")
    assert site.kept(jobs) == jobs

    (site.root / WITNESS).chmod(0o755)
    site.wait_until_empty()
