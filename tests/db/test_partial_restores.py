"""Part of the database is put back, so that its tables are of different times."""

import os
import shutil
import time

import pytest

from tests.db.harness.processes import with_mount
from tests.support import seed
from tests.support.application import statements

pytestmark = pytest.mark.any_version

_CAUSE = "select coalesce(deletion_outcome, last_error_class) from artifact_deletion_jobs"
_LAST_WORD = "select action, actor, reason from deletion_cutover.pause_log order by at desc limit 1"
_TWO_HOURS_PASS = """
    update deletion_cutover.lost_times
    set since = since - interval '2 h', until = until - interval '2 h'
"""


def dump(site, kind="schema", name="public"):
    """Returns the call that puts it back."""
    put_back = site.dump(f"--{kind}={name}")

    def restore():
        site.admin.execute(f"drop {kind} {name} cascade")
        put_back()
        # The drop may have taken some of our routines with it.
        site.fence_db("prepare")

    return restore


def restore_a_whole_dump(site):
    site.dump()("--clean")


def queue_an_old_file(site):
    """A trial doubts no file that is as old as its job."""
    (job,) = site.queue()
    site.admin.execute("update artifact_deletion_jobs set created_at = now() - interval '5 h'")
    os.utime(site.root / job.path, (time.time() - 3 * 3600,) * 2)
    site.unlink_worker("storage", "adopt", "--no-uploads")
    return job


@pytest.mark.parametrize(
    "part", ["schema public", "table artifacts", "table artifact_deletion_jobs"]
)
def test_d26_after_a_restore_of_some_tables_each_earlier_file_waits(site, part):
    job, globex = queue_an_old_file(site), site.tenant("globex")
    seed.add_hold(site.web, "globex")
    restore = dump(site, *part.split())
    seed.add_artifact(site.web, globex, job.path)
    if "jobs" in part:
        statements.remove_result(site.web, globex.run_id)

    restore()
    assert "--restored" in site.resume(exits=1).text
    assert "partial_restore" in site.resume("--restored").text
    site.drain()
    assert site.causes([job]) == ["partial_restore"]

    assert site.decide("vouch", "owners-lost").json == {"applied": False, "jobs": 1, "left": 0}
    for word, outcome in ("times-lost", "available"), ("owners-lost", "deleted"):
        site.vouch(word)
        site.wake_jobs()
        site.drain()
        assert site.outcomes([job]) == [outcome]
    assert site.rows(_LAST_WORD) == [("owners-lost", "responder", "Checked with the storage team")]


@pytest.mark.parametrize("later", ["a dump", "a promotion"])
def test_d26_a_later_whole_restore_mends_no_partial_one(site, later):
    job = queue_an_old_file(site)
    dump(site)()
    site.resume("--restored")
    if later == "a dump":
        restore_a_whole_dump(site)
    else:
        site.admin.execute("select deletion_cutover.spoil_epoch()")
    assert "--restored first" in site.vouch("restored-whole", exits=1).text
    assert "restored-whole" not in site.resume("--restored").text
    assert "an earlier restore" in site.vouch("restored-whole", exits=1).text
    site.drain()
    assert site.causes([job]) == ["partial_restore"]


def test_d26_after_a_whole_dump_a_persons_word_frees_only_the_files_from_before_it(site):
    (newer,), job = site.queue("globex"), queue_an_old_file(site)
    restore_a_whole_dump(site)
    site.admin.execute("update deletion_cutover.witness set vouched_at = now() - interval '2 h'")
    os.utime(site.root / newer.path, (time.time() - 3600,) * 2)
    assert "restored-whole" in site.resume("--restored").text
    site.drain()
    assert site.causes([job, newer]) == ["partial_restore"] * 2
    site.decide("retry", "--cause=partial_restore", "--yes")
    site.drain()

    site.vouch("restored-whole")
    site.drain()
    assert site.kept([job, newer]) == [newer]


@pytest.mark.parametrize("is_first_adopted_elsewhere", [False, True])
def test_d26_after_a_move_without_our_schema_each_file_waits(site, is_first_adopted_elsewhere):
    job, globex = queue_an_old_file(site), site.tenant("globex")
    seed.add_artifact(site.web, globex, job.path)
    site.web.execute("delete from artifacts")
    seed.add_hold(site.web, "globex")
    site.admin.execute("update deletion_cutover.witness set count = 1440")
    site.unlink_worker("storage", "adopt", "--no-uploads")

    site.admin.execute("drop schema deletion_cutover cascade")
    site.migrate(exits=1)
    site.dba.execute(site.fence_db("roles").text)
    site.migrate()
    if is_first_adopted_elsewhere:
        (empty := site.folder / "empty").mkdir()
        site.unlink_worker("storage", "adopt", ARTIFACT_STORAGE_ROOT=empty)
    # Too early: no worker has compared the database with the volume yet.
    site.resume("--restored")
    if is_first_adopted_elsewhere:
        assert "paused" in site.unlink_worker("storage", "adopt", "--replace").text
    assert "restored" in site.drain(exits=1).text
    site.resume("--restored")
    site.drain()
    assert site.causes([job]) == ["partial_restore"]


def test_d26_a_new_ledger_with_old_accounts_is_no_trial(site):
    (job,) = site.queue()
    site.admin.execute("update installations set created_at = now() - interval '1 year'")
    site.drain()
    assert site.causes([job]) == ["file_just_written"]


def test_d26_another_server_with_the_same_oids_is_no_physical_restore(site):
    job = queue_an_old_file(site)
    site.admin.execute("update deletion_cutover.state set epoch = '1' || epoch")
    site.resume("--restored")
    site.drain()
    assert site.causes([job]) == ["partial_restore"]


def test_d40_a_copy_without_its_times_ends_no_doubt(site):
    job = queue_an_old_file(site)
    site.admin.execute("update deletion_cutover.witness set vouched_at = now() - interval '4 h'")
    restore_a_whole_dump(site)
    site.resume("--restored")
    site.admin.execute(_TWO_HOURS_PASS)
    os.utime(site.root / job.path, (time.time() - 3600,) * 2)
    site.unlink_worker("storage", "adopt", "--replace", "--no-uploads")
    site.vouch("restored-whole")
    site.drain()
    assert site.causes([job]) == ["file_newer"]


def test_d26_no_vouch_or_later_upload_ends_the_doubt_about_other_owners(site):
    job = queue_an_old_file(site)
    dump(site)()
    site.resume("--restored")
    site.drain()
    site.decide("retry", "--cause=partial_restore", "--yes")
    site.drain()
    assert site.causes([job]) == ["partial_restore"]

    site.admin.execute(_TWO_HOURS_PASS)
    os.utime(site.root / job.path, (time.time() - 3600,) * 2)
    site.wake_jobs()
    site.drain()
    assert site.causes([job]) == ["partial_restore"]


def test_d26_a_move_without_our_schema_shows_even_if_the_volume_lost_its_witness(site):
    site.queue("earlier")
    site.drain()
    site.admin.execute("drop schema deletion_cutover cascade")
    site.migrate(exits=1)
    site.dba.execute(site.fence_db("roles").text)
    site.migrate()
    assert "--restored" in site.resume(exits=1).text
    assert "partial_restore" in site.resume("--restored").text


def test_d26_a_restore_that_is_undone_still_needs_its_resume(site):
    restore = site.dump("--schema=public")
    site.admin.execute("alter schema public rename to original")
    restore()
    site.fence_db("prepare")

    site.admin.execute("drop schema public cascade; alter schema original rename to public")
    site.fence_db("prepare")
    assert "--restored" in site.resume(exits=1).text


def test_d26_a_hold_that_names_no_account_again_pauses_every_tenant_again(site):
    tenant = site.tenant()
    site.let_the_trial_end()
    seed.add_hold(site.web, "newco")
    restore = dump(site)
    statements.upsert_installation(site.web, tenant.installation_id, "newco", "Organization")
    site.resume("--tenant=newco")

    restore()
    site.resume("--restored")
    assert site.paused_tenants() == {"newco": "hold_unmatched"}


def test_d42_an_artifact_that_a_restore_of_public_brings_back_is_unseen(site):
    tenant, other = site.tenant(), site.tenant("globex")
    seed.write_files(disk := site.folder / "disk", ["another"])
    seed.write_files(site.root, ["part/upload", "later"])
    for owner, path in (tenant, "part/upload"), (other, "later"):
        os.utime(site.root / path, (time.time() - 1200,) * 2)
        seed.add_artifact(site.web, owner, path)
        site.admin.execute("update artifacts set uploaded_at = uploaded_at - interval '5 min'")
    site.unlink_worker("storage", "adopt")
    site.drain()
    restore = dump(site)

    statements.remove_result(site.web, tenant.run_id)
    mounted = {"prefix": with_mount(disk, site.root / "part")}
    site.unlink_worker("storage", "adopt", **mounted)
    site.drain(**mounted)
    restore()
    site.resume("--restored")
    site.vouch("owners-lost")
    site.drain(**mounted)
    statements.remove_result(site.web, tenant.run_id)
    site.drain(**mounted)
    assert site.value(_CAUSE) == "file_missing"


@pytest.mark.parametrize("how", ["with public", "as a row"])
def test_d39_a_job_that_a_restore_brings_back_has_all_its_owners(site, how):
    (job,), globex = site.queue(), site.tenant("globex")
    seed.add_artifact(site.web, globex, job.path)
    site.web.execute("delete from artifacts")
    site.unlink_worker("storage", "adopt")
    restore, snapshot = dump(site), shutil.copytree(site.root, site.folder / "snapshot")
    site.drain()
    assert site.outcomes([job]) == ["deleted"]

    shutil.rmtree(site.root)
    shutil.copytree(snapshot, site.root)
    if how == "with public":
        restore()
    else:
        site.owner.execute("delete from artifact_deletion_jobs")
        job = seed.add_job(site.web, job.tenant, job.path)
    site.unlink_worker("storage", "adopt", "--replace")
    site.place_hold("globex")
    site.resume("--restored")
    site.drain()
    assert site.causes([job]) == ["legal_hold"]


def test_d48_a_job_that_a_restore_of_public_parks_again_is_woken(site):
    site.queue()
    hold = seed.add_hold(site.web, "acme")
    site.drain()
    restore = dump(site)
    seed.release_hold(site.web, hold)
    site.drain()

    restore()
    seed.release_hold(site.web, hold)
    site.resume("--restored")
    site.drain()
    assert site.value("select available_at < now() + interval '30 min' from artifact_deletion_jobs")
