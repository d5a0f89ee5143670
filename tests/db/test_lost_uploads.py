"""A restore loses an upload's row while the path has no job, so no begin looks at its file."""

import os

import pytest

from tests.support import seed
from tests.support.application import statements

pytestmark = pytest.mark.any_version

_SHARED, _ALONE = "shared/board.bin", "alone/board.bin"
_CAUSES = """
    select storage_path, coalesce(deletion_outcome, last_error_class) from artifact_deletion_jobs
"""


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
