"""The volume: errors, wrong mounts and paths that must not be followed."""

import shutil
from concurrent import futures

import pytest

from tests.db.harness.processes import as_root, failing_syscall, obeying_permissions, wait_for
from tests.db.harness.site import MARKER, WITNESS, Lease, aside_name, refused
from tests.support import seed

pytestmark = pytest.mark.any_version


def adopt(site, *flags, **options):
    return site.unlink_worker("storage", "adopt", *flags, **options)


def preflight_problems(site, **options):
    report = site.unlink_worker("preflight", "--json", exits=1, **options).json
    assert report["ok"] is False
    return [problem["reason"] for problem in report["problems"]]


def assert_nothing_recorded(site, jobs):
    assert not {"deleted", "missing"} & set(site.outcomes(jobs))
    assert site.audit("artifact.object.deleted") == []


@pytest.mark.parametrize(
    ("syscall", "error"),
    [("unlinkat", "EIO"), ("unlinkat", "ESTALE"), ("unlinkat", "EACCES"), ("fsync", "EIO")],
)
def test_d08_an_error_from_an_attempt_quarantines_the_fence(site, syscall, error):
    (job,) = site.queue()
    adopt(site)
    directory = (site.root / job.path).parent
    worker = site.start_worker(prefix=failing_syscall(syscall, f"error={error}:when=1", directory))
    assert error in worker.wait_event("job_quarantined")["message"]

    # Only the first call fails, so a retry by this worker or another would erase the file.
    site.let_time_pass()
    (later,) = site.queue("globex")
    wait_for(lambda: site.outcomes([later]) == ["deleted"], "the worker to go on")
    worker.stop()
    site.drain()
    (fence,) = site.unresolved()
    assert (fence.deletion_job_id, site.job(job).attempt_count) == (job.id, 1)
    assert site.outcomes([job]) == ["available"]
    assert site.kept([job]) == ([job] if syscall == "unlinkat" else [])

    with refused(doing="the owner's own settlement"):
        Lease(site.connect("worker"), job.id, worker.id, fence.token).settle("failed")
    (found,) = site.settle(worker.id, "--yes").json["fences"]
    verdict = "failed" if syscall == "unlinkat" else "missing"
    assert (found["cause"], found["verdict"]) == ("unlink_error", verdict)


def test_d08_one_bad_file_does_not_quarantine_its_batch(site):
    jobs = site.queue(count=5)
    site.drain(
        prefix=failing_syscall("unlinkat", "error=EIO", only=aside_name(jobs[1])),
        exits=None,
        BOARDREADYOPS_ARTIFACT_DELETION_CONCURRENCY=1,
    )
    assert [fence.deletion_job_id for fence in site.unresolved()] == [j.id for j in site.kept(jobs)]
    assert sorted(site.outcomes(jobs)) == ["available"] + ["deleted"] * 4


def test_d08_a_directory_known_to_be_read_only_is_not_attempted(site):
    (job,) = site.queue()
    directory = (site.root / job.path).parent
    directory.chmod(0o555)
    assert preflight_problems(site, prefix=obeying_permissions()) == ["VolumeNotWritable"]
    site.drain(prefix=obeying_permissions())
    assert ([fence.outcome for fence in site.fences()], site.kept([job])) == (["failed"], [job])

    directory.chmod(0o755)
    site.let_time_pass()
    site.drain(prefix=obeying_permissions())
    assert site.outcomes([job]) == ["deleted"]


@pytest.mark.parametrize(
    ("obstacle", "mended", "cause"),
    [
        ("chown 4321 . x; chmod 1777 .", "chmod 777 .", "sticky"),
        ("chattr +i x", "chattr -i x", "immutable"),
        ("chattr +a x", "chattr -a x", "append-only"),
        ("chattr +a .", "chattr -a .", "append-only"),
    ],
    ids=["sticky", "immutable", "append-only file", "append-only directory"],
)
def test_d30_an_unlink_that_must_fail_is_found_beforehand(site, obstacle, mended, cause):
    usual = site.queue(count=2)
    seed.write_files(site.root, ["odd/x"])
    job = seed.add_job(site.web, usual[0].tenant, "odd/x")
    in_its_directory = ["env", "--chdir", site.root / "odd", "sh", "-ec"]
    as_root(*in_its_directory, obstacle)
    try:
        assert cause in site.unlink_worker("preflight", exits=1, prefix=obeying_permissions()).text
        site.drain(prefix=obeying_permissions())
    finally:
        as_root(*in_its_directory, mended)
    assert (site.kept([job, *usual]), site.unresolved()) == ([job], [])
    assert cause in site.job(job).last_error_message

    site.let_time_pass()
    site.drain(prefix=obeying_permissions())
    assert site.outcomes([job]) == ["deleted"]


@pytest.mark.parametrize("others", [".", "x"], ids=["own file", "own directory"])
def test_d30_a_sticky_directory_does_not_stop_the_owner_of_either(site, others):
    seed.write_files(site.root, ["sticky/x"])
    job = seed.add_job(site.web, site.tenant(), "sticky/x")
    (site.root / "sticky").chmod(0o1777)
    as_root("chown", "4321", site.root / "sticky" / others)
    site.unlink_worker("preflight", prefix=obeying_permissions())
    site.drain(prefix=obeying_permissions())
    assert site.outcomes([job]) == ["deleted"]


def test_d14_an_empty_root_is_refused_at_first_start(site, tmp_path):
    jobs = site.queue(count=3)
    assert "storage adopt" in site.drain(exits=1, ARTIFACT_STORAGE_ROOT=tmp_path).text
    assert preflight_problems(site, ARTIFACT_STORAGE_ROOT=tmp_path) == ["VolumeUnrecognised"]
    assert list(tmp_path.iterdir()) == []
    assert_nothing_recorded(site, jobs)


@pytest.mark.parametrize("marker", ["none", "another database's", "damaged"])
def test_d14_another_volume_is_refused_even_with_the_same_files(site, open_site, marker):
    jobs, other = site.queue(count=3), open_site("gated")
    adopt(site)
    seed.write_files(other.root, [job.path for job in jobs])
    if marker == "another database's":
        adopt(other)
    elif marker == "damaged":
        (other.root / MARKER).write_text("{")

    assert MARKER in site.drain(exits=1, ARTIFACT_STORAGE_ROOT=other.root).text
    assert site.kept(jobs) == other.kept(jobs) == jobs
    assert_nothing_recorded(site, jobs)


def test_d14_a_volume_that_empties_under_a_batch_is_not_recorded_as_erased(site):
    jobs = site.queue(count=3)
    (site.root / jobs[0].path).unlink()
    worker, go_on = site.park_worker("after begin")
    for entry in site.root.iterdir():
        entry.rename(site.folder / entry.name)
    go_on()

    worker.wait_event("waiting", reason="WrongVolume")
    assert (worker.get("/health/ready")[0], site.unresolved()) == (503, [])
    assert_nothing_recorded(site, jobs)


def test_d14_no_odd_path_is_followed_or_recorded_as_erased(site):
    usual = site.queue(count=3)
    outside = site.folder / "outside"
    seed.write_files(outside, ["x", "deep/x"])
    inside = ["directory/x", ".private-export-archives/x", "a/.private-export-archives/x", "s3/x"]
    seed.write_files(site.root, inside)
    (site.root / "empty").mkdir()
    (site.root / "out").symlink_to(outside)
    (site.root / "a/out").symlink_to(outside)
    (site.root / "in").symlink_to("directory")
    adopt(site)
    paths = [
        "out/x", "out/deep/x", "a/out/x", "in/x", "directory", "empty", "directory/", ".",
        "directory/x/", "directory/x/.", MARKER, f"./{MARKER}", ".private-export-archives/x",
        "./.private-export-archives//x", "a/.private-export-archives/x", "n" * 300, f"{WITNESS}/1",
    ]  # fmt: skip
    odd = [seed.add_job(site.web, usual[0].tenant, path) for path in paths]
    odd.append(seed.add_job(site.web, usual[0].tenant, "s3/x", driver="s3"))
    gone = {site.root / job.path for job in usual}

    def everything():
        return {path for path in site.folder.rglob("*") if WITNESS not in path.parts}

    before = everything()
    site.drain()
    assert everything() == before - gone
    assert site.outcomes(odd) == ["dead_letter"] * len(odd)
    assert site.job(odd[-1]).last_error_class == "unsupported_storage_driver"
    assert len(site.audit("artifact.object.deletion_failed")) == len(odd)
    assert site.unresolved() == []


def test_a_symlink_is_not_the_jobs_file_and_its_target_is_kept(site):
    (target,) = site.queue("globex")
    seed.add_hold(site.web, "globex")
    (site.root / "link").symlink_to(target.path)
    link = seed.add_job(site.web, site.tenant(), "link")
    site.drain()
    assert (site.kept([link, target]), site.causes([link])) == ([link, target], ["file_differs"])


def test_an_absent_file_or_parent_is_missing_and_any_name_is_erased(site):
    tenant = site.tenant()
    names = ["d/a b", "d/it's", 'd/"q"', "d/%s", "d/{a,b}", "d/ünï/文", "d/-rf", "d/a\nb", "top"]
    seed.write_files(site.root, names)
    jobs = [seed.add_job(site.web, tenant, path) for path in [*names, "d/gone", "gone/gone"]]
    site.drain()
    assert site.outcomes(jobs) == ["deleted"] * len(names) + ["missing"] * 2
    assert site.kept(jobs) == []


def test_adopt_marks_a_volume_that_first_start_cannot_recognise(site):
    jobs = seed.add_jobs(site.web, [site.tenant()], 3)
    site.drain(exits=1)
    adopt(site)
    adopt(site)
    site.drain()
    site.decide("confirm-missing", "--yes")
    assert site.outcomes(jobs) == ["missing"] * 3


def test_adopt_moves_to_another_volume_only_when_told_and_stops_workers_on_the_former(site):
    first = site.queue()
    site.drain()
    confirmed = "select parts -> '.' from deletion_cutover.witness"
    counted, worker = site.value(confirmed), site.start_worker()
    # Its start advances the witness, which a copy from before then would lack.
    wait_for(lambda: site.value(confirmed) > counted, "the worker's first count")
    moved = shutil.copytree(site.root, site.folder / "moved", ignore=lambda *_: [MARKER])

    assert "--replace" in adopt(site, exits=1, ARTIFACT_STORAGE_ROOT=moved).text
    adopt(site, "--replace", ARTIFACT_STORAGE_ROOT=moved)
    jobs = seed.seed(site.url("web"), moved, ["globex"], jobs=2)
    worker.wait_event("waiting", reason="WrongVolume")
    worker.stop()

    site.drain(ARTIFACT_STORAGE_ROOT=moved)
    assert site.outcomes(first + jobs) == ["deleted"] * 3


def test_preflight_passes_before_the_gate_and_changes_nothing(prepared):
    jobs = prepared.queue(count=3)
    assert prepared.unlink_worker("preflight", "--json").json == {"ok": True, "problems": []}
    assert prepared.kept(jobs) == jobs
    assert not (prepared.root / MARKER).exists()


def test_a_preflight_before_preparing_finds_a_wrong_volume_or_database(baseline, tmp_path):
    def problems(*arguments, **options):
        command = "preflight", "--before-prepare", "--json", *arguments
        report = baseline.unlink_worker(*command, exits=None, **options).json
        return [problem["reason"] for problem in report["problems"]]

    baseline.queue(count=3)
    assert problems(login="web") == []
    # Its grants come later.
    assert problems(login="observer") == []
    assert problems(login="web", ARTIFACT_STORAGE_ROOT=tmp_path) == ["VolumeUnrecognised"]
    assert problems("--database=another", login="web") == ["WrongDatabase"]
    assert baseline.value("select to_regnamespace('deletion_cutover')") is None


def test_c26_a_preflight_waits_for_a_network_that_a_sidecar_has_yet_to_open(lone_site):
    lone_site.server.stop()
    assert "DatabaseUnreachable" in lone_site.unlink_worker("preflight", exits=1).text
    waiting = lone_site.background.submit(lone_site.unlink_worker, "preflight", "--patience=60")
    assert not futures.wait([waiting], timeout=2).done
    lone_site.restart_server()
    waiting.result()


def test_preflight_names_what_is_wrong(prepared, baseline):
    assert preflight_problems(prepared, ARTIFACT_STORAGE_ROOT="/no/such") == ["RootUnusable"]
    assert preflight_problems(prepared, login="nobody") == ["LoginRefused"]
    assert preflight_problems(prepared, login="observer") == ["PermissionDenied"]
    assert preflight_problems(baseline, login="web") == ["NotPrepared"]
    prepared.admin.execute("revoke insert on audit_events from deletion_cutover_worker")
    assert "INSERT on audit_events" in prepared.unlink_worker("preflight", exits=1).text
