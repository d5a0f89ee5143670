"""A volume that is read-only, cannot sync or hangs, and a log that nobody reads: G14."""

import fcntl
import os
import subprocess

import pytest

from tests.db.harness.processes import BIN, failing_syscall, wait_for, with_mount
from tests.support import seed

pytestmark = pytest.mark.any_version


def adopted_backlog(site, count):
    jobs = site.queue(count=count)
    site.unlink_worker("storage", "adopt")
    return jobs


def assert_cost_nothing(site):
    wait_for(lambda: not site.unresolved(), "the fences to settle")
    assert site.rows("select from artifact_deletion_jobs where status = 'dead_letter'") == []
    assert site.rows("select from deletion_cutover.quarantines") == []


@pytest.mark.parametrize("count", [1, 50])
def test_d43_a_server_that_answers_read_only_costs_no_attempt_and_no_fence(site, count):
    jobs = adopted_backlog(site, count)
    worker = site.start_worker(prefix=failing_syscall("unlinkat", "error=EROFS"))
    wait_for(lambda: len(worker.events("waiting")) > 2, "the worker to probe")
    assert worker.why_not_ready()
    worker.stop()
    assert_cost_nothing(site)
    assert {site.job(job).attempt_count for job in jobs} == {0}
    site.drain()
    assert site.kept(jobs) == []


@pytest.mark.parametrize("fault", ["read-only", "stale"])
def test_d43_a_subtree_that_fails_costs_no_attempt_and_stops_no_other(site, fault):
    jobs, others = adopted_backlog(site, 5), site.queue("globex", 5)
    directory = (site.root / jobs[0].path).parent
    mended = with_mount(directory, directory) if fault == "read-only" else []
    if fault == "read-only":
        site.unlink_worker("storage", "adopt", prefix=mended)
        site.drain(prefix=with_mount(directory, directory, "ro"))
    else:
        site.drain(prefix=failing_syscall("statx", "error=ESTALE", only=directory))
    assert (site.causes(jobs), site.kept(others)) == (["file_unreachable"] * 5, [])
    assert ({site.job(job).attempt_count for job in jobs}, len(site.fences())) == ({0}, 5)

    site.let_time_pass()
    site.drain(prefix=mended)
    assert site.kept(jobs) == []


@pytest.mark.parametrize("error", ["EINVAL", "EOPNOTSUPP"])
def test_d43_a_sync_that_the_file_system_does_not_offer_is_no_fault(site, error):
    stuck, *jobs = adopted_backlog(site, 20)
    no_sync = {"prefix": failing_syscall("fsync", f"error={error}")}
    site.fence(stuck)
    site.settle("by-hand", "--stopped", "--yes", **no_sync)
    site.drain(**no_sync)
    assert site.outcomes([stuck, *jobs]) == ["deleted"] * 20
    assert_cost_nothing(site)


def test_unlinks_that_fail_one_job_at_a_time_trip_the_breaker(site):
    adopted_backlog(site, 1)
    worker = site.start_worker(prefix=failing_syscall("unlinkat", "error=EIO"))
    worker.wait_event("job_quarantined")
    site.queue("second")
    worker.wait_event("waiting", reason="VolumeNotWritable")
    assert len(site.unresolved()) == 2


def one_file_each(site, tenants):
    jobs = seed.seed(site.url("web"), site.root, [f"t{n}" for n in range(tenants)], jobs=1)
    site.unlink_worker("storage", "adopt")
    return jobs


@pytest.mark.parametrize("call", ["unlinkat", "fsync", "statx"])
def test_d44_a_call_that_never_returns_holds_up_only_its_own_file(site, call):
    jobs = one_file_each(site, 11)
    hung = jobs.pop(5)
    directory = (site.root / hung.path).parent
    site.start_worker(prefix=failing_syscall(call, "delay_enter=3600s", only=directory))
    wait_for(lambda: len(site.fences("outcome = 'deleted'")) == 10, "the others to settle")
    # A file that cannot even be looked at gets no fence.
    assert [fence.deletion_job_id for fence in site.unresolved()] == [hung.id] * (call != "statx")

    seed.add_hold(site.web, jobs[0].tenant.login)
    later = site.queue("later")
    wait_for(lambda: not site.kept(later), "the worker to go on")


@pytest.mark.parametrize("call", ["unlinkat", "fsync"])
def test_d44_a_call_that_returns_late_is_recorded(site, call):
    jobs = one_file_each(site, 3)
    directory = (site.root / jobs[1].path).parent
    site.drain(prefix=failing_syscall(call, "delay_enter=2s", only=directory))
    assert (site.outcomes(jobs), site.unresolved()) == (["deleted"] * 3, [])


def test_d44_no_unlink_starts_after_a_last_look_that_hung(site):
    (job,) = one_file_each(site, 1)
    worker, go_on = site.park_worker(
        "after begin",
        prefix=failing_syscall("statx", "delay_enter=600ms", only=(site.root / job.path).parent),
    )
    go_on()
    (fence, *_) = wait_for(lambda: site.fences("outcome is not null"), "the fence to settle")
    worker.stop()
    assert (fence.outcome, site.kept([job])) == ("failed", [job]), worker.log.read_text()


@pytest.mark.parametrize("reader", ["gone", "stalled"])
def test_d44_a_log_that_nobody_reads_strands_no_fence(site, reader):
    jobs = adopted_backlog(site, 100)
    # Each of these is refused, with a line in the log.
    jobs += [
        seed.add_job(site.web, jobs[0].tenant, f".private-export-archives/{n}") for n in range(100)
    ]
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    if reader == "gone":
        os.close(reading)
    else:
        site.callback(os.close, reading)
    worker = subprocess.Popen(
        [BIN / "unlink-worker", "run"], env=site.env("worker"), stdout=writing
    )
    os.close(writing)
    site.callback(worker.wait)
    site.callback(worker.kill)

    site.wait_until_empty()
    worker.terminate()
    wait_for(lambda: worker.poll() is not None, "the worker to exit")
    assert worker.returncode == 0
