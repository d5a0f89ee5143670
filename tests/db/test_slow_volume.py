"""A volume whose calls wait. strace delays each one, since CI may have no FUSE."""

import pytest

from tests.db.harness.processes import failing_syscall, wait_for
from tests.support import seed

pytestmark = pytest.mark.any_version


def slow_unlinks():
    # Unfiltered, strace stops at every call. A busy machine then looks like a volume that hangs.
    return [*failing_syscall("unlinkat", "delay_enter=20ms"), "--seccomp-bpf"]


def test_holds_land_and_keep_their_files_while_many_directories_are_erased_side_by_side(site):
    jobs = seed.seed(site.url("web"), site.root, [f"t{n}" for n in range(100)], jobs=8)
    site.wait_for_fences_up_to("60 s")
    site.start_worker(lanes=2, prefix=slow_unlinks())
    kept = []
    for _ in range(5):
        fence, *_ = wait_for(site.unresolved, "a batch to be under way", interval=0.002)
        seed.add_hold(site.web, fence.tenant_key)
        kept += site.kept([job for job in jobs if job.tenant.login == fence.tenant_key])
        jobs += site.queue(f"later-{len(jobs)}", 20)
    free = "select from artifact_deletion_jobs where completed_at is null and id <> all(%s::text[])"
    wait_for(lambda: not site.rows(free, [job.id for job in kept]), "the other files to go")
    assert set(site.kept(jobs)) == set(kept)


@pytest.mark.parametrize(("setting", "lanes"), [(None, 3), (2, 2)])
def test_a_worker_takes_a_third_batch_unless_it_is_told_how_many(site, setting, lanes):
    site.queue(count=120)
    worker = site.start_worker(lanes=setting, prefix=slow_unlinks())
    site.wait_until_empty()
    wait_for(lambda: len(worker.events("lane_started")) >= lanes, "the lanes")
    worker.stop()
    assert len(worker.events("lane_started")) == lanes
