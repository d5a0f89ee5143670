"""A restore loses an upload's row while the path has no job, so no begin looks at its file."""

import os
import shutil
import time

import pytest

from fence_db.connection import Database
from fence_db.protocol import restores
from tests.db.harness.processes import obeying_permissions, with_mount
from tests.support import seed
from tests.support.application import statements

pytestmark = pytest.mark.any_version

_SHARED, _ALONE = "shared/board.bin", "alone/board.bin"
_CAUSES = """
    select storage_path, coalesce(deletion_outcome, last_error_class) from artifact_deletion_jobs
"""
_IS_SEARCH_OWED = "select needs_search from deletion_cutover.witness"


def write(site, path):
    seed.write_files(site.root, [path])
    os.utime(site.root / path)


def upload(site, tenant, path):
    write(site, path)
    return seed.add_artifact(site.web, tenant, path)


@pytest.mark.parametrize("later", ["never", "before the resume", "after the search"])
def test_d40_no_later_upload_hides_one_that_a_restore_lost(site, later):
    tenant = site.tenant()
    first = upload(site, tenant, _SHARED)
    site.admin.execute("update artifacts set uploaded_at = now() - interval '20 s'")
    site.unlink_worker("storage", "adopt")
    # Another tenant's upload, whose row the restore loses.
    write(site, _SHARED)
    upload(site, tenant, _ALONE)

    with site.past_the_trial():
        if later == "before the resume":
            upload(site, tenant, _SHARED)
        site.resume("--restored")
    site.drain()
    if later == "after the search":
        upload(site, tenant, _SHARED)
    if later != "never":
        site.admin.execute("delete from artifacts where id = %s", [first])
    statements.remove_result(site.web, tenant.run_id)
    site.drain()
    assert dict(site.rows(_CAUSES)) == {_SHARED: "file_newer", _ALONE: "deleted"}


def test_d40_nor_does_one_that_lands_just_after_the_search_saw_the_file(site):
    seen_with = time.time()
    with site.past_the_trial():
        site.resume("--restored")
    upload(site, site.tenant(), _ALONE)
    with Database(site.url("worker"), application_name="test") as db:
        restores.doubt_unexplained(db, {_ALONE: seen_with})
    assert site.value("select count(*) from deletion_cutover.doubted_files") == 1


@pytest.mark.parametrize("command", [["run", "--until-empty"], ["storage", "adopt"]], ids=" ".join)
@pytest.mark.parametrize("fault", ["mount down", "old copy", "unlistable"])
def test_d40_a_search_that_cannot_see_every_file_does_not_count(site, fault, command):
    for folder in (disk := site.folder / "disk", site.root / "part", site.root / "locked"):
        folder.mkdir()
    mounted = with_mount(disk, site.root / "part")
    site.queue()
    site.unlink_worker("storage", "adopt", prefix=mounted)
    copy = shutil.copytree(site.root, site.folder / "copy")
    site.drain(prefix=mounted)
    site.resume("--restored")

    (site.root / "locked").chmod(0 if fault == "unlistable" else 0o755)
    faulty = {
        "mount down": {},
        "old copy": {"ARTIFACT_STORAGE_ROOT": copy, "prefix": with_mount(disk, copy / "part")},
        "unlistable": {"prefix": [*mounted, *obeying_permissions()]},
    }
    site.unlink_worker(*command, exits=1, **faulty[fault])
    assert site.value(_IS_SEARCH_OWED)

    (site.root / "locked").chmod(0o755)
    site.unlink_worker(*command, prefix=mounted)
    assert not site.value(_IS_SEARCH_OWED)
