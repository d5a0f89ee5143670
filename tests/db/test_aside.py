"""A file is renamed before its unlink, so that no upload can take its place unseen."""

import os
import signal

import pytest

from tests.db.harness.processes import failing_syscall, wait_for
from tests.db.harness.site import ASIDE, aside_name
from tests.support import seed

pytestmark = pytest.mark.any_version

UPLOAD = b"a held tenant's upload"
# By architecture, Python's rename is one of these.
RENAME = "?renameat,renameat2"


def upload(file, how="in place"):
    written = file if how == "in place" else file.with_name("partial")
    written.write_bytes(UPLOAD)
    written.rename(file)


def beside(site, job):
    return sorted(os.listdir((site.root / job.path).parent))


def killed_at_the_unlink(site, job):
    killing = failing_syscall("unlinkat", "signal=SIGKILL", only=(site.root / job.path).parent)
    worker = site.start_worker(prefix=killing)
    assert worker.wait() == -signal.SIGKILL
    return worker.id


@pytest.mark.parametrize("how", ["in place", "by a rename"])
@pytest.mark.parametrize("call", [RENAME, "unlinkat"])
def test_d40_an_upload_at_the_last_moment_is_kept(site, call, how):
    (job,) = site.queue()
    file, trace = site.root / job.path, site.folder / "trace"
    worker = site.start_worker(prefix=failing_syscall(call, "delay_enter=2s", file.parent, trace))
    wait_for(lambda: trace.exists() and file.name in trace.read_text(), "the call to begin")
    upload(file, how)
    wait_for(lambda: site.fences("outcome is not null"), "the fence to settle")
    worker.stop()
    assert (beside(site, job), file.read_bytes()) == ([file.name], UPLOAD)
    assert site.outcomes([job]) == ["deleted" if call == "unlinkat" else "available"]


def test_d40_an_upload_at_the_last_moment_is_kept_by_a_batch_that_still_has_time(site):
    (job,) = site.queue()
    file, trace = site.root / job.path, site.folder / "trace"
    slow = failing_syscall(RENAME, "delay_enter=500ms", file.parent, trace)
    worker = site.start_worker(prefix=slow)
    wait_for(lambda: trace.exists() and file.name in trace.read_text(), "the call to begin")
    upload(file, "by a rename")
    wait_for(lambda: site.fences("outcome is not null"), "the fence to settle")
    worker.stop()
    assert file.read_bytes() == UPLOAD


@pytest.mark.parametrize("as_on_nfs", [False, True])
@pytest.mark.parametrize("is_taken", [False, True])
def test_d40_a_file_that_a_crash_left_aside_replaces_no_upload(site, as_on_nfs, is_taken):
    (job,) = site.queue()
    file, worker = site.root / job.path, killed_at_the_unlink(site, job)
    assert site.settle(worker).json["fences"][0]["file"] == "present"
    assert beside(site, job) == [aside_name(job)]
    if is_taken:
        upload(file)
    no_flag = failing_syscall("renameat2", "error=EINVAL", file.parent) if as_on_nfs else []
    site.settle(worker, "--yes", prefix=no_flag)
    assert beside(site, job) == [aside_name(job)] * is_taken + [file.name]
    assert file.read_bytes() == UPLOAD * is_taken


@pytest.mark.parametrize(("call", "when"), [("renameat2", 1), ("statx", 2)])
def test_d05_a_fence_stays_until_its_file_is_put_back(site, call, when):
    (job,) = site.queue()
    worker = killed_at_the_unlink(site, job)
    failing = failing_syscall(call, f"error=EIO:when={when}", aside_name(job))
    refusal = site.settle(worker, "--yes", prefix=failing, exits=1)
    assert ("EIO" in refusal.text, len(site.unresolved())) == (True, 1)


@pytest.mark.parametrize("length", [231, 232, 255])
def test_d05_a_name_of_any_length_is_put_back_and_then_erased(site, length):
    path = "long/" + "n" * length
    seed.write_files(site.root, [path])
    job = seed.add_job(site.web, site.tenant(), path)
    site.settle(killed_at_the_unlink(site, job), "--yes")
    assert site.kept([job]) == [job]
    site.drain()
    assert (beside(site, job), site.outcomes([job])) == ([], ["deleted"])


def test_d42_a_file_that_is_aside_with_no_fence_is_erased_and_not_taken_for_missing(site):
    job, _ = site.queue(count=2)
    file = site.root / job.path
    file.rename(file.with_name(aside_name(job)))
    site.drain()
    assert (beside(site, job), site.outcomes([job])) == ([], ["deleted"])


def test_d42_a_file_that_a_backup_caught_aside_is_reported_when_it_returns(site):
    (job,) = site.queue()
    site.drain()
    seed.write_files(site.root, [f"{os.path.dirname(job.path)}/{aside_name(job)}"])
    site.drain()
    assert site.causes([job]) == ["file_returned"]


def test_d14_no_job_erases_a_file_that_is_aside(site):
    seed.write_files(site.root, [path := f"run/{ASIDE}x"])
    job = seed.add_job(site.web, site.tenant(), path)
    site.unlink_worker("storage", "adopt")
    site.drain()
    assert (site.kept([job]), site.outcomes([job])) == ([job], ["dead_letter"])


@pytest.mark.parametrize("error", ["ENOSPC", "EDQUOT"])
def test_d43_a_disk_too_full_for_another_name_costs_no_attempt_and_no_fence(site, error):
    jobs = site.queue(count=3)
    full = failing_syscall(RENAME, f"error={error}", (site.root / jobs[0].path).parent)
    worker = site.start_worker(prefix=full)
    assert "too full" in worker.wait_event("waiting", reason="VolumeFailing")["message"]
    worker.stop()
    assert (site.kept(jobs), site.unresolved()) == (jobs, [])
    assert {site.job(job).attempt_count for job in jobs} == {0}


def test_d05_a_file_that_a_crash_left_with_both_names_loses_both(site):
    (job,) = site.queue()
    file = site.root / job.path
    os.link(file, file.with_name(aside_name(job)))
    site.drain()
    assert (beside(site, job), site.outcomes([job])) == ([], ["deleted"])


def test_d43_a_volume_that_turns_read_only_with_a_file_aside_needs_no_person(site):
    (job,) = site.queue()
    read_only = failing_syscall("unlinkat,renameat2", "error=EROFS:when=1..4", aside_name(job))
    worker = site.start_worker(prefix=read_only)
    worker.wait_event("waiting", reason="VolumeFailing")
    worker.stop()
    assert (site.kept([job]), site.unresolved(), site.job(job).attempt_count) == ([job], [], 0)
