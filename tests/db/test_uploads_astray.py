"""An upload that never reached the volume in use does not pass for missing: G13."""

import os
import sys
import time
from hashlib import sha256

import pytest

from fence_db.connection import Database
from fence_db.protocol import volumes
from tests.db.harness.processes import obeying_permissions, run, with_mount
from tests.support import seed
from tests.support.application import statements

pytestmark = pytest.mark.any_version

_AGE = "update artifacts set uploaded_at = now() - interval '20 minutes'"


def upload(site, root, path):
    seed.write_files(root, [path])
    os.utime(root / path, (time.time() - 1200,) * 2)
    seed.add_artifact(site.web, tenant := site.tenant(), path)
    return tenant


def removed(site, tenant, **options):
    """What becomes of the job for the tenant's one artifact."""
    statements.remove_result(site.web, tenant.run_id)
    site.drain(**options)
    ending = "select coalesce(deletion_outcome, last_error_class) from artifact_deletion_jobs"
    return site.value(f"{ending} where release_run_id = %s", tenant.run_id)


@pytest.mark.parametrize("part", ["part", ""])
@pytest.mark.parametrize("was_looked_for", [False, True])
def test_d42_an_upload_beneath_a_mount_waits_for_a_person(site, part, was_looked_for):
    seed.write_files(disk := site.folder / "disk", ["another"])
    (site.root / part).mkdir(exist_ok=True)
    mounted = {"prefix": with_mount(disk, site.root / part)}
    site.unlink_worker("storage", "adopt", **mounted)
    tenant = upload(site, site.root, os.path.join(part, "upload"))
    site.unlink_worker("storage", "adopt", "--no-uploads", **mounted)
    if was_looked_for:
        site.admin.execute(_AGE)
        site.drain(exits=1)
        site.drain(**mounted)
        site.admin.execute("update deletion_cutover.witness set checked_upload_at = now()")
    assert removed(site, tenant, **mounted) == "file_missing"

    site.decide("confirm-missing", "--yes", **mounted)
    assert len(site.audit("artifact.object.deleted")) == 1
    assert site.rows("select from deletion_cutover.unseen_uploads") == []


@pytest.mark.parametrize(("file", "ending"), [("own", "missing"), ("earlier", "file_missing")])
def test_d42_only_an_upload_that_was_seen_may_go_missing(site, file, ending):
    tenant = upload(site, site.root, "upload")
    site.unlink_worker("storage", "adopt")
    if file == "earlier":
        os.utime(site.root / "upload", (1, 1))
    site.admin.execute(_AGE)
    site.drain()
    site.admin.execute("update deletion_cutover.witness set checked_upload_at = now()")
    (site.root / "upload").unlink()
    assert removed(site, tenant) == ending


def test_d42_every_upload_of_an_import_is_looked_for_once(site):
    seed.write_files(site.root, seed.add_artifacts(site.web, [site.tenant()], 1500))
    site.unlink_worker("storage", "adopt")
    site.admin.execute(_AGE)
    for _ in range(3):
        site.drain()
    # They are all older than their rows.
    assert site.value("select count(*) from deletion_cutover.unseen_uploads") == 1500


@pytest.mark.parametrize("is_queued", [False, True])
def test_d42_an_upload_that_was_seen_is_doubted_again_under_a_new_mount(site, is_queued):
    seed.write_files(disk := site.folder / "disk", ["another"])
    tenant = upload(site, site.root, "part/upload")
    site.unlink_worker("storage", "adopt")
    site.admin.execute(_AGE)
    site.drain()
    site.admin.execute("update deletion_cutover.witness set checked_upload_at = now()")
    if is_queued:
        statements.remove_result(site.web, tenant.run_id)
    mounted = {"prefix": with_mount(disk, site.root / "part")}
    site.unlink_worker("storage", "adopt", **mounted)
    assert removed(site, tenant, **mounted) == "file_missing"


def test_d42_an_upload_on_a_mount_that_nobody_adopted_is_not_seen(site):
    upload(site, site.root, "part/upload")
    site.unlink_worker("storage", "adopt")
    site.admin.execute(_AGE)
    # As on a large volume, whose search has not come to that mount yet.
    look = "from unlink_worker import sightings as s; import fence_db.connection as c, sys; "
    look += "s.Sightings(s.Storage(sys.argv[1])).check_some(c.Database.from_environment('test'))"
    mounted = with_mount(site.root / "part", site.root / "part")
    run([*mounted, sys.executable, "-c", look, site.root], site.env("worker"), exits=0)
    assert len(site.rows("select from deletion_cutover.unseen_uploads")) == 1


def test_d42_a_look_that_a_change_of_mounts_overtook_counts_for_nothing(site):
    upload(site, site.root, "upload")
    site.unlink_worker("storage", "adopt")
    site.admin.execute(_AGE)
    with Database(site.url("worker"), application_name="test") as db:
        (looked_for,) = volumes.unchecked_uploads(db)
        site.admin.execute("select deletion_cutover.forget_sightings()")
        volumes.record_uploads(db, [looked_for], {looked_for.id})
        assert [again.id for again in volumes.unchecked_uploads(db)] == [looked_for.id]


def test_d42_a_look_before_the_first_search_counts_for_nothing(site):
    seed.write_files(disk := site.folder / "disk", ["another"])
    tenant = upload(site, site.root, "part/upload")
    site.admin.execute(_AGE)
    (locked := site.root / "locked").mkdir(mode=0)
    site.drain(prefix=obeying_permissions(), exits=1)
    locked.chmod(0o755)
    assert site.value("select checked_upload_id from deletion_cutover.witness") == ""
    mounted = {"prefix": with_mount(disk, site.root / "part")}
    site.unlink_worker("storage", "adopt", **mounted)
    assert removed(site, tenant, **mounted) == "file_missing"


@pytest.mark.parametrize("how", ["committed late", "moved"])
def test_d42_an_upload_that_the_workers_passed_by_stays_unseen(site, how):
    seed.write_files(site.root, ["another"])
    site.unlink_worker("storage", "adopt")
    if how == "moved":
        tenant = upload(site, site.root, "upload")
        site.admin.execute(_AGE)
        site.drain()
        site.web.execute("update artifacts set storage_path = 'astray'")
    else:
        tenant = site.tenant()
        with (slow := site.connect("web")).transaction():
            seed.add_artifact(slow, tenant, "astray")
            slow.execute(_AGE)
            upload(site, site.root, "upload")
            site.admin.execute(_AGE)
            site.drain()
    site.admin.execute("update deletion_cutover.witness set checked_upload_at = now()")
    assert removed(site, tenant) == "file_missing"


@pytest.mark.parametrize(("content", "ending"), [(b"10:05", "file_missing"), (b"noon", "missing")])
def test_d42_the_look_may_have_seen_an_earlier_file_of_that_size(site, content, ending):
    seed.write_files(site.root, ["report", "another"], b"10:00")
    tenant = site.tenant()
    earlier, later = jobs = [seed.add_job(site.web, tenant, "report") for _ in range(2)]
    expect = "update artifact_deletion_jobs set artifact_sha256 = %s, artifact_bytes = %s"
    for job, its in zip(jobs, [b"10:00", content], strict=True):
        site.admin.execute(f"{expect} where id = %s", [sha256(its).hexdigest(), len(its), job.id])
    for _ in range(2):
        site.wake_jobs()
        site.drain()
    row = site.job(later)
    assert site.outcomes([earlier]) == ["deleted"]
    assert (row.deletion_outcome or row.last_error_class) == ending


def test_d42_a_fence_from_before_a_new_mount_is_not_settled_as_missing(site):
    seed.write_files(disk := site.folder / "disk", ["another"])
    seed.write_files(site.root, ["part/beneath"])
    site.unlink_worker("storage", "adopt")
    site.fence(job := seed.add_job(site.web, site.tenant(), "part/beneath"))
    mounted = {"prefix": with_mount(disk, site.root / "part")}
    site.unlink_worker("storage", "adopt", **mounted)
    site.settle("by-hand", "--stopped", "--yes", **mounted)
    assert [fence.outcome for fence in site.fences()] == ["failed"]
    site.drain(**mounted)
    assert site.causes([job]) == ["file_missing"]


def test_d42_a_job_that_is_queued_while_an_adoption_commits_waits_for_a_person(site):
    seed.write_files(disk := site.folder / "disk", ["another"])
    tenant = seen_upload(site)

    mounted = {"prefix": with_mount(disk, site.root / "part")}
    with site.owner.transaction():
        # The adoption's last statement waits for this.
        site.owner.execute("lock table deletion_cutover.symlinks in share mode")
        adoption = site.background.submit(site.unlink_worker, "storage", "adopt", **mounted)
        site.wait_until_worker_waits()
        statements.remove_result(site.web, tenant.run_id)
    adoption.result()
    assert removed(site, tenant, **mounted) == "file_missing"


def seen_upload(site):
    tenant = upload(site, site.root, "part/upload")
    site.admin.execute(_AGE)
    seed.add_artifact(site.web, site.tenant("globex"), "later")
    site.admin.execute("update artifacts set uploaded_at = uploaded_at - interval '5 min'")
    site.unlink_worker("storage", "adopt")
    site.drain()
    return tenant


def seen_and_then_gone(site):
    tenant = seen_upload(site)
    (site.root / "part/upload").rename(site.root / "part/another")
    return tenant


def test_d42_after_a_restore_an_upload_counts_as_unseen_again(site):
    tenant = seen_and_then_gone(site)
    site.resume("--restored")
    assert removed(site, tenant) == "file_missing"


def test_d42_so_does_one_that_is_queued_while_the_resume_after_a_restore_commits(site):
    tenant = seen_and_then_gone(site)
    with site.owner.transaction():
        site.owner.execute("lock table deletion_cutover.ended_claims in share mode")
        resume = site.background.submit(site.resume, "--restored")
        site.wait_until_worker_waits()
        statements.remove_result(site.web, tenant.run_id)
    resume.result()
    assert removed(site, tenant) == "file_missing"


@pytest.mark.parametrize(("mode", "cause"), [("ro", "file_unreachable"), ("rw", "file_missing")])
def test_d42_an_empty_directory_does_not_pass_for_a_mount_that_was_read_only(site, mode, cause):
    """It stores no count. A bind mount of a disk that is down shows the directory beneath."""
    disk, bare = site.folder / "disk", site.folder / "bare"
    for folder in (bare, site.root / "part"):
        folder.mkdir()
    mounted = with_mount(disk / "part", site.root / "part", "ro")
    tenant = upload(site, disk, "part/run/upload")
    site.admin.execute(_AGE)
    seed.add_artifact(site.web, site.tenant("globex"), "later")
    site.admin.execute("update artifacts set uploaded_at = uploaded_at - interval '5 min'")
    site.unlink_worker("storage", "adopt", prefix=mounted)
    site.drain(prefix=mounted)
    assert removed(site, tenant, prefix=with_mount(bare, site.root / "part", mode)) == cause
