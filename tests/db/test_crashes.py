"""Dead and frozen workers, and settling their fences from evidence: G3."""

import shutil
import signal

import pytest

from tests.db.harness.processes import failing_syscall
from tests.db.harness.site import MARKER, aside_name
from tests.support import seed

pytestmark = pytest.mark.any_version


def crash(site, stage):
    worker, _ = site.park_worker(stage)
    worker.kill()
    return worker.id


def same_volume_elsewhere(site):
    """The root as another machine has it: same files and marker, and none of our kernel's locks."""
    return shutil.copytree(site.root, site.folder / "elsewhere")


@pytest.mark.parametrize(
    ("stage", "file", "verdict", "ending"),
    [
        ("after begin", "present", "failed", "deleted"),
        ("after unlink", "absent", "missing", "missing"),
        ("after complete", "absent", "deleted", "deleted"),
    ],
)
def test_d05_a_killed_workers_fences_stay_until_settled(site, stage, file, verdict, ending):
    jobs = site.queue(count=3)
    worker = crash(site, stage)
    fences, kept = site.unresolved(), site.kept(jobs)
    assert (len(fences), len(kept)) == (3, 3 if file == "present" else 0)

    site.let_time_pass()
    rows = list(map(site.job, jobs))
    site.drain()
    preview = site.settle(worker).json
    assert (site.unresolved(), site.kept(jobs), list(map(site.job, jobs))) == (fences, kept, rows)
    assert (preview["applied"], preview["settled"], preview["left"]) == (False, 0, 0)
    assert [(f["file"], f["verdict"]) for f in preview["fences"]] == [(file, verdict)] * 3

    assert site.settle(worker, "--yes").json["settled"] == 3
    assert [fence.outcome for fence in site.fences()] == [verdict] * 3
    events = site.audit("artifact.unlink_fence.reconciled")
    assert {event.metadata["token"] for event in events} == {str(f.token) for f in fences}
    for event in events:
        assert (event.actor_type, event.actor_id) == ("user", "responder")
        recorded = {"reason": "Its node crashed", "file": file, "stopProof": "kernel_lock"}
        assert recorded.items() <= event.metadata.items()

    site.drain()
    assert (site.kept(jobs), site.outcomes(jobs)) == ([], [ending] * 3)
    assert len(site.audit("artifact.object.deleted")) == 3


def test_d05_a_kill_among_the_unlinks_is_settled_file_by_file(site):
    # A directory's files go in the order of their names.
    jobs = sorted(site.queue(count=8), key=lambda job: job.path)
    killing = failing_syscall("unlinkat", "signal=SIGKILL", only=aside_name(jobs[3]))
    worker = site.start_worker(prefix=killing)
    assert worker.wait() == -signal.SIGKILL
    assert site.kept(jobs) == jobs[4:]
    kept = jobs[3:]

    site.settle(worker.id, "--yes")
    outcomes = {fence.deletion_job_id: fence.outcome for fence in site.fences()}
    assert outcomes == {job.id: "failed" if job in kept else "missing" for job in jobs}

    seed.add_hold(site.web, "acme")
    site.drain()
    assert set(site.kept(jobs)) == set(kept)


def test_d05_a_kill_before_begin_leaves_only_leases_which_run_out(site):
    jobs = site.queue(count=3)
    crash(site, "after claim")
    assert (site.fences(), site.outcomes(jobs)) == ([], ["leased"] * 3)
    site.let_time_pass()
    site.drain()
    assert site.outcomes(jobs) == ["deleted"] * 3


def test_d05_a_fence_on_a_path_that_is_never_erased_can_be_settled(site):
    (job,) = site.queue()
    paths = [".private-export-archives/export.zip", MARKER, f"{job.path}/below-a-file"]
    seed.write_files(site.root, paths[:1])
    odd = [seed.add_job(site.web, job.tenant, path) for path in paths]
    site.unlink_worker("storage", "adopt")
    worker = crash(site, "after begin")

    site.settle(worker, "--yes")

    assert site.kept(odd[:2]) == odd[:2]
    assert "deleted" not in site.outcomes(odd)
    site.place_hold()


def test_d05_a_wrong_volume_is_no_evidence(site, tmp_path):
    site.queue(count=2)
    worker = crash(site, "after begin")
    result = site.settle(worker, "--stopped", "--yes", exits=1, ARTIFACT_STORAGE_ROOT=tmp_path).json
    assert (result["settled"], result["left"], len(site.unresolved())) == (0, 2, 2)


def test_d05_what_is_uncertain_is_left_and_the_rest_is_settled(site):
    edited, _ = site.queue(count=2)
    worker = crash(site, "after begin")
    site.owner.execute(
        """
        update artifact_deletion_jobs set status = 'completed', completed_at = now(),
            deletion_outcome = 'deleted', lease_owner = null, lease_expires_at = null
        where id = %s
        """,
        [edited.id],
    )
    result = site.settle(worker, "--yes", exits=1).json
    assert (result["settled"], result["left"]) == (1, 1)
    assert [fence.deletion_job_id for fence in site.unresolved()] == [edited.id]


def test_d06_a_frozen_workers_fences_cannot_be_settled(site):
    jobs = site.queue(count=3)
    worker, go_on = site.park_worker("after begin")
    worker.signal(signal.SIGSTOP)
    go_on()
    site.let_time_pass()
    site.proxy.cut_all()

    (owner,) = site.unlink_worker("fences", "list", "--json").json["workers"]
    assert (owner["worker_id"], owner["count"], owner["owner"]) == (worker.id, 3, "running")
    assert "still exists" in site.settle(worker.id, "--yes", exits=1).text
    assert "still exists" in site.settle(worker.id, "--yes", "--stopped", exits=1).text
    elsewhere = same_volume_elsewhere(site)
    refusal = site.settle(worker.id, "--yes", exits=1, ARTIFACT_STORAGE_ROOT=elsewhere)
    assert "--stopped" in refusal.text
    assert len(site.unresolved()) == 3

    worker.signal(signal.SIGCONT)
    site.wait_until_empty()
    assert (site.kept(jobs), site.outcomes(jobs)) == ([], ["deleted"] * 3)


def test_d06_from_another_machine_the_callers_word_is_needed_and_recorded(site):
    site.queue()
    worker = crash(site, "after begin")
    site.settle(worker, "--yes", "--stopped", ARTIFACT_STORAGE_ROOT=same_volume_elsewhere(site))
    (event,) = site.audit("artifact.unlink_fence.reconciled")
    assert (event.metadata["stopProof"], event.metadata["login"]) == ("vouched", "worker")


def test_fences_are_listed_for_people_with_no_path_or_tenant(site):
    assert "No fence" in site.unlink_worker("fences", "list").stdout
    (job,) = site.queue()
    worker = crash(site, "after unlink")
    shown = site.unlink_worker("fences", "list", "--worker", worker).stdout
    for expected in (worker, job.id, "stopped", "absent", "missing"):
        assert expected in shown
    assert job.path not in shown
    assert "acme" not in shown
    assert "no unresolved fence" in site.settle("no-such-worker", "--stopped", exits=1).text
