"""A volume that goes back in time, alone or together with its database."""

import os
import shutil
import signal
import time
from datetime import timedelta

import pytest

from fence_db.connection import Database
from fence_db.protocol.batches import Batches
from tests.db.harness.processes import obeying_permissions, wait_for
from tests.support import seed
from tests.support.application import statements

pytestmark = pytest.mark.any_version

_OTHER_CONTENT = "update artifacts set sha256 = repeat('1', 64) where storage_path = %s"
_REOPENED = "artifact.deletion_job.reopened"


def copy_volume(site):
    return shutil.copytree(site.root, site.folder / "snapshot")


def put_back(site, snapshot):
    """In place, so that a running worker keeps its root."""
    for directory in filter(lambda entry: entry.is_dir(), site.root.iterdir()):
        shutil.rmtree(directory)
    shutil.copytree(snapshot, site.root, dirs_exist_ok=True)


def vouched_an_hour_ago(site):
    site.owner.execute("update deletion_cutover.witness set vouched_at = now() - interval '1 hour'")


@pytest.mark.parametrize("first", ["a worker", "an adoption", "a resume"])
def test_d26_a_machine_that_is_rolled_back_whole_pauses(lone_site, first):
    site = lone_site
    jobs = site.queue(count=3)
    site.unlink_worker("storage", "adopt")
    vouched_an_hour_ago(site)
    backup, snapshot = site.server.copy_data("backup"), copy_volume(site)
    seed.add_hold(site.web, "acme")
    site.drain()

    site.server.put_back(backup)
    put_back(site, snapshot)
    site.restart_server()
    if first == "an adoption":
        site.unlink_worker("storage", "adopt", "--replace")
    elif first == "a resume":
        site.resume("--tenant=acme")
        assert "--restored" in site.resume(exits=1).text
    assert "restored" in site.drain(exits=1).text
    assert site.kept(jobs) == jobs
    site.resume("--restored")
    site.drain()
    assert site.kept(jobs) == []


def test_d26_a_worker_that_outlives_the_rollback_of_both_remembers_the_count(lone_site):
    site = lone_site
    jobs = site.queue(count=3)
    site.unlink_worker("storage", "adopt")
    backup, snapshot = site.server.copy_data("backup"), copy_volume(site)
    seed.add_hold(site.web, "acme")
    worker = site.start_worker()
    wait_for(lambda: site.causes(jobs) == ["legal_hold"] * 3, "the hold to be seen")

    site.server.put_back(backup)
    wait_for(lambda: worker.why_not_ready(), "the worker to lose the database")
    put_back(site, snapshot)
    site.restart_server()
    paused = "select deletion_cutover.pause_reason()"
    wait_for(lambda: site.value(paused) or site.kept(jobs) != jobs, "the verdict")
    assert site.kept(jobs) == jobs


def test_d26_a_worker_that_saw_nothing_meanwhile_ends_no_pause(lone_site):
    site = lone_site
    site.queue()
    worker = site.start_worker()
    site.wait_until_empty()
    worker.signal(signal.SIGSTOP)
    vouched_an_hour_ago(site)
    site.crash_server()
    jobs = site.queue("later")
    count = "select count from deletion_cutover.witness"
    before = site.value(count)
    worker.signal(signal.SIGCONT)
    site.place_hold("acme")
    wait_for(lambda: site.value(count) > before, "the worker to advance the witness")
    assert (site.fence_db("status", "--json").json["paused"], site.kept(jobs)) == ("restored", jobs)


@pytest.mark.parametrize("outage", ["a short crash", "a long, clean stop"])
def test_an_outage_that_cannot_be_a_snapshot_pauses_nothing(lone_site, outage):
    site = lone_site
    jobs = site.queue(count=3)
    site.unlink_worker("storage", "adopt")
    if outage == "a short crash":
        site.crash_server()
    else:
        vouched_an_hour_ago(site)
        site.server.stop()
        site.restart_server()
    site.drain()
    assert site.kept(jobs) == []


def test_d42_an_erased_file_that_a_backup_brings_back_is_no_longer_recorded_as_erased(site):
    *back, replaced, reused = site.queue(count=5)
    site.unlink_worker("storage", "adopt")
    snapshot = copy_volume(site)
    site.drain()
    put_back(site, snapshot)
    (site.root / replaced.path).write_text("another upload")
    seed.add_artifact(site.web, reused.tenant, reused.path)
    # Later content under the same path, which the backup has undone.
    seed.add_artifact(site.web, back[0].tenant, back[0].path)
    site.web.execute(_OTHER_CONTENT, [back[0].path])
    site.drain(exits=1)
    assert site.audit(_REOPENED) == []

    site.unlink_worker("storage", "adopt", "--replace")
    site.start_worker().wait_event("files_returned")
    assert site.outcomes([*back, replaced, reused]) == ["dead_letter"] * 3 + ["deleted"] * 2
    assert (site.causes(back), len(site.audit(_REOPENED))) == (["file_returned"] * 3, 3)

    site.resume("--restored")
    site.web.execute("delete from artifacts where storage_path = %s", [back[0].path])
    site.decide("retry", "--cause=file_returned", "--yes")
    site.wait_until_empty()
    assert site.kept([*back, replaced, reused]) == [replaced, reused]


def test_d42_a_file_that_was_taken_for_missing_and_turns_up_is_reported(site):
    site.unlink_worker("storage", "adopt")
    jobs = seed.add_jobs(site.web, [site.tenant()], 1)
    site.drain()
    assert site.outcomes(jobs) == ["missing"]
    seed.write_files(site.root, [jobs[0].path])
    site.start_worker().wait_event("files_returned")
    assert (site.outcomes(jobs), site.causes(jobs)) == (["dead_letter"], ["file_returned"])


def test_d39_a_file_that_returns_has_all_its_jobs_and_owners_again(site):
    (job,), globex = site.queue(), site.tenant("globex")
    jobs = [job, seed.add_job(site.web, job.tenant, job.path)]
    seed.add_artifact(site.web, globex, job.path)
    site.web.execute("delete from artifacts")
    site.drain()
    assert sorted(site.outcomes(jobs)) == ["deleted", "missing"]

    seed.write_files(site.root, [job.path])
    seed.add_hold(site.web, "globex")
    site.drain()
    assert site.causes(jobs) == ["file_returned"] * 2
    site.decide("retry", "--cause=file_returned", "--yes")
    site.drain()
    assert site.causes(jobs) == ["legal_hold"] * 2


@pytest.mark.parametrize("how", ["unreadable", "behind a symlink"])
def test_d42_a_returned_file_that_cannot_be_compared_is_reported_by_its_size(site, how):
    (job,) = site.queue()
    site.drain()
    seed.write_files(site.root, [job.path])
    if how == "unreadable":
        (site.root / job.path).chmod(0)
    else:
        directory = site.root / job.tenant.run_id
        directory.symlink_to(directory.rename(site.folder / "another disk"))
    site.drain(prefix=obeying_permissions())
    assert site.causes([job]) == ["file_returned"]


@pytest.mark.parametrize("earlier_job", ["waits", "is dismissed"])
def test_d39_an_earlier_job_neither_hides_nor_erases_a_file_that_returns(site, earlier_job):
    (first,), globex = site.queue(), site.tenant("globex")
    seed.add_artifact(site.web, globex, first.path)
    site.drain()
    if earlier_job == "is dismissed":
        site.decide("dismiss", "--cause=storage_path_still_referenced", "--yes")
    second = seed.add_job(site.web, globex, first.path)
    site.web.execute("delete from artifacts")
    worker = site.start_worker()
    wait_for(lambda: site.outcomes([second]) == ["deleted"], "the file to go")

    seed.write_files(site.root, [first.path])
    seed.add_hold(site.web, "globex")
    if earlier_job == "is dismissed":
        site.decide("retry", "--cause=dismissed", "--yes")
    site.wake_jobs()
    wait_for(lambda: site.causes([first]) in (["legal_hold"], [None]), "the earlier job's turn")
    worker.stop()
    site.drain()
    assert site.causes([first, second]) == ["legal_hold", "file_returned"]


def restore_to(site, ago):
    """As the database is after a promotion or a point-in-time restore."""
    with site.admin.transaction():
        site.admin.execute("select deletion_cutover.spoil_epoch()")
        site.admin.execute("update deletion_cutover.witness set vouched_at = now() - %s", [ago])


@pytest.mark.parametrize(("uploaded", "way_out"), [("6 h", "retry"), ("2 h", "vouch")])
def test_d40_after_a_restore_a_file_that_was_written_meanwhile_waits(site, uploaded, way_out):
    tenant = site.tenant()
    paths = replaced, _, known = seed.add_artifacts(site.web, [tenant], 3)
    seed.write_files(site.root, paths)
    site.unlink_worker("storage", "adopt", "--no-uploads")
    for path, hours in zip(paths, [1, 6, 1], strict=True):
        os.utime(site.root / path, (time.time() - 3600 * hours,) * 2)
    backdate = "update artifacts set uploaded_at = now() - %s::interval where storage_path <> %s"
    site.admin.execute(backdate, [uploaded, known])
    restore_to(site, timedelta(hours=3))
    site.drain(exits=None)
    site.resume("--restored")

    statements.remove_result(site.web, tenant.run_id)
    site.admin.execute("update artifact_deletion_jobs set created_at = now() - interval '5 h'")
    assert "file_newer" in site.drain().text
    assert [path for path in paths if (site.root / path).exists()] == [replaced]

    site.unlink_worker("storage", "adopt", "--replace", "--no-uploads")
    site.wake_jobs()
    assert "file_newer" in site.drain().text

    if way_out == "retry":
        site.decide("retry", "--cause=file_newer", "--yes")
    else:
        site.vouch("times-lost")
    site.drain()
    assert not (site.root / replaced).exists()


@pytest.mark.parametrize("way_out", ["retry", "vouch"])
def test_d40_a_later_upload_ends_no_doubt_about_its_path(site, way_out):
    (job,) = site.queue()
    site.unlink_worker("storage", "adopt", "--no-uploads")
    site.admin.execute("update artifact_deletion_jobs set created_at = now() - interval '5 h'")
    os.utime(site.root / job.path, (time.time() - 2.5 * 3600,) * 2)
    restore_to(site, timedelta(hours=3))
    site.resume("--restored")
    site.drain()

    site.admin.execute("update deletion_cutover.lost_times set until = now() - interval '2 h'")
    os.utime(site.root / job.path, (time.time() - 3600,) * 2)
    site.wake_jobs()
    site.drain()
    assert site.causes([job]) == ["file_newer"]
    if way_out == "retry":
        site.decide("retry", "--cause=file_newer", "--yes")
    else:
        site.vouch("times-lost")
    site.drain()
    assert site.kept([job]) == []


def test_d42_after_any_restore_an_earlier_jobs_absent_file_waits(site):
    """It may lie on a mount that is down, and whose adoption the restore lost."""
    lone, other = site.queue(count=2)
    site.unlink_worker("storage", "adopt")
    restore_to(site, timedelta(0))
    (site.root / lone.path).unlink()
    site.resume("--restored")
    site.drain()
    assert (site.causes([lone]), site.kept([other])) == (["file_missing"], [])


def test_d41_after_a_restore_no_file_goes_before_a_new_search_for_symlinks(site):
    (first,), globex = site.queue(), site.tenant("globex")
    site.start_worker()
    site.wait_until_empty()
    wait_for(lambda: site.value("select vouched_at from deletion_cutover.witness"), "the witness")
    restore_to(site, timedelta(0))
    (job,) = site.queue(first.tenant)
    directory, name = os.path.split(job.path)
    (site.root / "link").symlink_to(directory)
    seed.add_artifact(site.web, globex, f"link/{name}")
    site.resume("--restored")
    wait_for(lambda: site.causes([job]) != [None] or not site.kept([job]), "the job's turn")
    assert site.causes([job]) == ["storage_path_still_referenced"]


def test_d41_a_resume_after_a_restore_gives_no_job_before_that_search(site):
    site.queue()
    restore_to(site, timedelta(0))
    site.resume("--restored")
    with Database(site.url("worker"), application_name="test") as db:
        assert Batches(db, "worker").claim(1) == []
        site.unlink_worker("storage", "adopt")
        assert len(Batches(db, "worker").claim(1)) == 1


def test_d26_a_snapshot_from_before_the_first_worker_pauses_too(lone_site):
    lone_site.admin.execute("""
        update deletion_cutover.witness set vouched_at = null;
        update deletion_cutover.state set gated_at = now() - interval '1 hour'
    """)
    lone_site.crash_server()
    assert lone_site.fence_db("status", "--json").json["paused"] == "restored"


@pytest.mark.parametrize("is_first_resumed_by_mistake", [False, True])
def test_d40_a_restore_that_only_a_person_knows_of_casts_doubt(site, is_first_resumed_by_mistake):
    (job,) = site.queue()
    site.unlink_worker("storage", "adopt")
    site.fence_db("pause", "--by", "responder", login="worker")
    site.admin.execute("update artifact_deletion_jobs set created_at = now() - interval '5 h'")
    site.admin.execute("update deletion_cutover.witness set vouched_at = now() - interval '3 h'")
    os.utime(site.root / job.path, (time.time() - 3600,) * 2)
    site.drain(exits=1)
    if is_first_resumed_by_mistake:
        site.resume()
    site.resume("--restored")
    site.drain()
    assert site.causes([job]) == ["file_newer"]
