"""A dump of the application's schema is put back, while ours stays as it was."""

import os
import shutil
import time

import pytest

from hack.cluster.shell import run
from tests.support import seed

pytestmark = pytest.mark.any_version

_AN_EARLIER_FENCE = """
    insert into artifact_unlink_fences (
        token, deletion_job_id, tenant_key, worker_id, started_at, settled_at, outcome
    )
    select gen_random_uuid(), id, 'acme', 'earlier', at, at, 'failed'
    from artifact_deletion_jobs, lateral (select now() - interval '3 h') its (at)
"""


def dump_public(site):
    """Returns the call that puts it back."""
    dump, url = site.folder / "dump", site.url("postgres")
    run(site.server.bin / "pg_dump", "--format=custom", "--schema=public", "--file", dump, url)

    def restore():
        site.admin.execute("drop schema public cascade")
        run(site.server.bin / "pg_restore", "--dbname", url, dump)
        # The drop took some of our routines with it.
        site.fence_db("prepare")

    return restore


@pytest.mark.parametrize("last_sign", ["a fence", "the gate"])
def test_d40_an_upload_that_a_restore_of_public_lost_is_kept(site, last_sign):
    (job,), globex = site.queue(), site.tenant("globex")
    site.unlink_worker("storage", "adopt", "--no-uploads")
    seed.add_hold(site.web, "globex")
    site.admin.execute("update artifact_deletion_jobs set created_at = now() - interval '3 h'")
    if last_sign == "a fence":
        site.admin.execute(_AN_EARLIER_FENCE)
    else:
        site.admin.execute("update deletion_cutover.state set gated_at = now() - interval '3 h'")
    restore = dump_public(site)
    site.drain()
    assert site.outcomes([job]) == ["deleted"]

    seed.write_files(site.root, [job.path])
    os.utime(site.root / job.path, (time.time() - 3600,) * 2)
    seed.add_artifact(site.web, globex, job.path)
    restore()
    site.resume("--restored")
    site.drain()
    assert site.causes([job]) == ["file_newer"]


def test_d40_a_second_restore_of_one_dump_doubts_the_time_between_too(site):
    (job,), globex = site.queue(), site.tenant("globex")
    site.unlink_worker("storage", "adopt", "--no-uploads")
    site.admin.execute("update artifact_deletion_jobs set created_at = now() - interval '3 h'")
    site.admin.execute(_AN_EARLIER_FENCE)
    restore = dump_public(site)
    restore()
    site.resume("--restored")
    site.admin.execute("update deletion_cutover.lost_times set until = now() - interval '2 h'")

    os.utime(site.root / job.path, (time.time() - 3600,) * 2)
    seed.add_artifact(site.web, globex, job.path)
    restore()
    site.resume("--restored")
    site.drain()
    assert site.causes([job]) == ["file_newer"]


def test_d39_a_job_that_a_restore_of_public_brings_back_has_all_its_owners(site):
    (job,), globex = site.queue(), site.tenant("globex")
    seed.add_artifact(site.web, globex, job.path)
    site.web.execute("delete from artifacts")
    site.unlink_worker("storage", "adopt")
    restore, snapshot = dump_public(site), shutil.copytree(site.root, site.folder / "snapshot")
    site.drain()
    assert site.outcomes([job]) == ["deleted"]

    shutil.rmtree(site.root)
    shutil.copytree(snapshot, site.root)
    restore()
    site.unlink_worker("storage", "adopt", "--replace")
    site.place_hold("globex")
    site.resume("--restored")
    site.drain()
    assert site.causes([job]) == ["legal_hold"]


def test_d48_a_job_that_a_restore_of_public_parks_again_is_woken(site):
    site.queue()
    hold = seed.add_hold(site.web, "acme")
    site.drain()
    restore = dump_public(site)
    seed.release_hold(site.web, hold)
    site.drain()

    restore()
    seed.release_hold(site.web, hold)
    site.resume("--restored")
    site.drain()
    assert site.value("select available_at < now() + interval '30 min' from artifact_deletion_jobs")
