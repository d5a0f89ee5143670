"""An upload that never reached the volume in use does not pass for missing: G13."""

import os
import sys
import time

import pytest

from fence_db.connection import Database
from fence_db.protocol import volumes
from tests.db.harness.processes import run, with_mount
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
    site.admin.execute(_AGE)
    with Database(site.url("worker"), application_name="test") as db:
        (looked_for,) = volumes.unchecked_uploads(db)
        site.admin.execute("select deletion_cutover.forget_sightings()")
        volumes.record_uploads(db, looked_for, [])
        assert [again.id for again in volumes.unchecked_uploads(db)] == [looked_for.id]
