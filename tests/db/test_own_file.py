"""Only the job's own file, on the volume in use, is recorded as erased: G13."""

import hashlib
import os
import shutil
import time

import pytest

from hack.cluster.shell import run
from tests.db.harness.processes import obeying_permissions, wait_for, with_mount
from tests.db.harness.site import MARKER, WITNESS
from tests.support import seed
from tests.support.postgres_install import program

pytestmark = pytest.mark.any_version

CONTENT = b"the job's own content"


def queue_with_content(site, count=1):
    jobs = site.queue(count=count)
    for job in jobs:
        (site.root / job.path).write_bytes(CONTENT)
    site.owner.execute(
        "update artifact_deletion_jobs set artifact_bytes = %s, artifact_sha256 = %s",
        [len(CONTENT), hashlib.sha256(CONTENT).hexdigest()],
    )
    return jobs


def backdate(file, seconds):
    os.utime(file, (time.time() - seconds,) * 2)


def add_uploads(site, root, count=5):
    """Artifacts that the application stored a while ago, on the volume that it uses."""
    paths = seed.add_artifacts(site.web, [site.tenant("uploader")], count)
    seed.write_files(root, paths)
    site.owner.execute("update artifacts set uploaded_at = uploaded_at - interval '5 minutes'")
    return paths


@pytest.mark.parametrize("content", [b"another upload", CONTENT.upper(), b""])
@pytest.mark.parametrize("times", ["new", "preserved"])
def test_d40_another_file_at_a_jobs_path_is_kept_and_a_person_is_told(site, content, times):
    job, untouched = queue_with_content(site, 2)
    (site.root / job.path).write_bytes(content)
    if times == "preserved":
        backdate(site.root / job.path, 86400)
    assert "file_differs" in site.drain().text
    assert site.kept([job, untouched]) == [job]
    assert (site.causes([job]), site.job(job).attempt_count) == (["file_differs"], 0)
    assert [fence.deletion_job_id for fence in site.fences()] == [untouched.id]


def test_d40_a_longer_file_that_starts_as_the_jobs_own_is_kept(site):
    (job,) = queue_with_content(site)
    (site.root / job.path).write_bytes(CONTENT + b", and more")
    site.drain()
    assert site.causes([job]) == ["file_differs"]


@pytest.mark.parametrize("size", [20, 4 << 20])
def test_d40_another_file_of_the_same_size_is_kept_however_old(site, size):
    (job,) = site.queue()
    (site.root / job.path).write_bytes(bytes(size))
    site.owner.execute(
        "update artifact_deletion_jobs set artifact_bytes = %s, created_at = now() + '1 day'",
        [size],
    )
    site.drain()
    assert site.causes([job]) == ["file_differs"]


@pytest.mark.parametrize("stage", ["after claim", "after begin"])
@pytest.mark.parametrize("how", ["in place", "by rename"])
def test_d40_an_upload_in_mid_batch_is_kept(site, stage, how):
    (job,) = queue_with_content(site)
    _, go_on = site.park_worker(stage)
    upload = site.root / job.path if how == "in place" else site.folder / "upload"
    upload.write_bytes(CONTENT.upper())
    upload.rename(site.root / job.path)
    go_on()
    wait_for(lambda: site.causes([job]) == ["file_differs"] or not site.kept([job]), "the verdict")
    assert site.kept([job]) == [job]


@pytest.mark.parametrize("times", ["new", "preserved"])
def test_d40_the_same_content_uploaded_again_waits_for_its_row(site, times):
    site.let_the_trial_end()
    (job,) = queue_with_content(site)
    if times == "preserved":
        backdate(site.root / job.path, 86400)
    site.drain()
    assert site.causes([job]) == ["file_just_written"]


def drain_with_the_volumes_clock_a_day_behind(site):
    (site.folder / "sitecustomize.py").write_text(
        "import time\nreal = time.time\ntime.time = lambda: real() + 86400"
    )
    site.drain(PYTHONPATH=f"{site.env('worker').get('PYTHONPATH', '')}:{site.folder}")


def test_d40_a_volume_whose_clock_is_behind_makes_no_upload_look_old(site):
    site.let_the_trial_end()
    (job,) = queue_with_content(site)
    drain_with_the_volumes_clock_a_day_behind(site)
    assert site.causes([job]) == ["file_just_written"]


def test_d40_nor_does_it_take_an_upload_out_of_a_lost_time(site):
    (job,) = queue_with_content(site)
    site.owner.execute("update artifact_deletion_jobs set created_at = '2020-01-01'")
    backdate(site.root / job.path, 2 * 3600)
    site.admin.execute("""
        insert into deletion_cutover.lost_times
        values (now() + interval '21 h', now() + interval '23 h')
    """)
    drain_with_the_volumes_clock_a_day_behind(site)
    assert site.causes([job]) == ["file_newer"]


def test_d40_even_in_a_trial_an_upload_over_an_earlier_job_waits(site):
    claimed, unclaimed = queue_with_content(site, 2)
    site.owner.execute("update artifact_deletion_jobs set created_at = '2020-01-01'")
    site.drain()
    assert site.causes([claimed, unclaimed]) == ["file_just_written"] * 2

    seed.add_artifact(site.web, site.tenant("globex"), claimed.path)
    for job in (claimed, unclaimed):
        backdate(site.root / job.path, 1000)
    site.let_time_pass()
    site.drain()
    assert site.kept([claimed, unclaimed]) == [claimed]


def test_d40_a_volume_copied_without_its_times_still_drains(site):
    site.unlink_worker("storage", "adopt")
    jobs = queue_with_content(site, 20)
    copy = shutil.copytree(site.root, site.folder / "copy", copy_function=shutil.copyfile)
    site.drain(ARTIFACT_STORAGE_ROOT=copy)
    assert site.outcomes(jobs) == ["deleted"] * 20


@pytest.mark.parametrize("arrival", ["at once", "one by one"])
@pytest.mark.parametrize("mount_point", ["above", "the directory itself"])
def test_d42_a_subtree_that_is_down_is_set_aside_until_it_is_back(site, arrival, mount_point):
    site.unlink_worker("storage", "adopt")
    down, up = site.queue("down", 6), site.queue("up", 6)
    subtree = site.root / down[0].tenant.run_id / ("" if mount_point == "above" else "0")
    subtree.rename(site.folder / "unmounted")
    subtree.mkdir()
    if arrival == "one by one":
        site.owner.execute("update artifact_deletion_jobs set available_at = 'infinity'")
        for job in down:
            due = "update artifact_deletion_jobs set available_at = now() where id = %s"
            site.owner.execute(due, [job.id])
            site.drain()
        # Nothing tells the first two from lone missing files.
        down = down[2:]
        site.owner.execute("update deletion_cutover.absences set at = at - interval '2 days'")
    site.let_time_pass()
    site.drain()
    assert (site.causes(down), site.outcomes(up)) == (["file_missing"] * len(down), ["deleted"] * 6)

    (site.folder / "unmounted").rename(subtree)
    site.let_time_pass()
    site.drain()
    assert site.outcomes(down) == ["deleted"] * len(down)
    (lone,) = seed.add_jobs(site.web, [site.tenant("lone")], 1)
    site.drain()
    assert site.outcomes([lone]) == ["missing"]


def test_d42_a_run_of_absent_files_in_a_full_directory_stays_doubted_when_seen_alone(site):
    site.unlink_worker("storage", "adopt")
    seed.write_files(site.root, ["flat/older"])
    tenant = site.tenant()
    jobs = [seed.add_job(site.web, tenant, f"flat/{number}") for number in range(12)]
    site.drain()
    assert site.causes(jobs) == ["file_missing"] * 12
    site.decide("retry", "--cause=file_missing", f"--job={jobs[0].id}", "--yes")
    site.drain()
    assert site.causes(jobs) == ["file_missing"] * 12


def test_d42_a_run_in_one_directory_is_counted_across_workers(site):
    site.unlink_worker("storage", "adopt")
    seed.write_files(site.root, ["moved/new-upload"])
    tenant, jobs = site.tenant(), []
    for number in range(6):
        jobs.append(seed.add_job(site.web, tenant, f"moved/{number}"))
        site.drain()
    # Two are no run yet, and two more pass on the day's allowance.
    assert site.causes(jobs[4:]) == ["file_missing"] * 2


def test_d42_absent_files_in_many_full_directories_are_a_run_too(site):
    site.unlink_worker("storage", "adopt")
    seed.write_files(site.root, [f"{number}/other" for number in range(12)])
    tenant = site.tenant()
    jobs = [seed.add_job(site.web, tenant, f"{number}/own") for number in range(12)]
    site.drain()
    assert site.causes(jobs) == ["file_missing"] * 12


def test_d42_a_mount_point_with_a_stray_upload_is_doubted_among_healthy_jobs(site):
    site.unlink_worker("storage", "adopt")
    tenants = [site.tenant("down"), site.tenant("up"), site.tenant("up")]
    jobs = seed.add_jobs(site.web, tenants, 20)
    down = [job for job in jobs if job.tenant == tenants[0]]
    stray = f"{tenants[0].run_id}/0/stray"
    seed.write_files(site.root, [stray, *(job.path for job in jobs if job not in down)])
    seed.add_job(site.web, tenants[0], stray)
    seed.write_files(site.root, [f"{stray}-2"])
    site.drain(BOARDREADYOPS_ARTIFACT_DELETION_CONCURRENCY=1)
    assert site.causes(down) == ["file_missing"] * 20


def test_d42_an_erasure_explains_only_the_absences_of_jobs_that_were_queued_by_then(site):
    earlier = site.queue(count=5)
    site.drain()
    later = [seed.add_job(site.web, job.tenant, job.path) for job in earlier]
    site.drain()
    assert site.causes(later) == ["file_missing"] * 5


def test_d42_a_copy_made_in_two_passes_is_refused(site):
    site.queue("first")
    site.drain()
    jobs, copy = site.queue(count=3), site.folder / "copy"
    shutil.copytree(site.root, copy)
    site.drain()
    shutil.copytree(site.root, copy, dirs_exist_ok=True)
    assert all((copy / job.path).exists() for job in jobs)
    assert "--delete" in site.drain(exits=1, ARTIFACT_STORAGE_ROOT=copy).text
    adopt = "storage", "adopt", "--replace"
    assert "--delete" in site.unlink_worker(*adopt, exits=1, ARTIFACT_STORAGE_ROOT=copy).text
    site.drain()
    shutil.rmtree(copy)
    site.unlink_worker(*adopt, ARTIFACT_STORAGE_ROOT=shutil.copytree(site.root, copy))
    site.drain(ARTIFACT_STORAGE_ROOT=copy)


def test_d42_a_root_that_is_swapped_in_mid_batch_gets_no_false_record(site):
    jobs = site.queue(count=3)
    worker, go_on = site.park_worker("after begin")
    shutil.copytree(site.root.rename(site.folder / "former"), site.root)
    go_on()
    assert worker.wait() == 1
    assert (site.outcomes(jobs), len(site.unresolved())) == (["available"] * 3, 3)


def test_d42_a_mount_that_is_gone_stops_deletion_although_a_copy_lies_beneath_it(site):
    fenced, *jobs = site.queue(count=4)
    beneath = site.root / fenced.tenant.run_id
    mounted = {"prefix": with_mount(shutil.copytree(beneath, site.folder / "disk"), beneath)}
    site.unlink_worker("storage", "adopt", **mounted)
    lease = site.fence(fenced)
    (site.root / fenced.path).unlink()

    site.unlink_worker("storage", "adopt", "--replace")
    site.unlink_worker(
        "storage", "adopt", "--forget-mounts", exits=1, ARTIFACT_STORAGE_ROOT=beneath
    )
    assert "MountMissing" in site.unlink_worker("preflight", exits=1).text
    assert "--forget-mounts" in site.drain(exits=1).text
    assert site.settle(lease.worker, "--stopped", "--yes", exits=1).json["left"] == 1
    assert site.outcomes(jobs) == ["available"] * 3
    site.unlink_worker("storage", "adopt", "--replace", **mounted)
    site.settle(lease.worker, "--stopped", "--yes", **mounted)
    site.drain(**mounted)
    assert (site.kept(jobs), list(site.folder.glob("disk/**/*.bin"))) == (jobs, [])
    site.unlink_worker("storage", "adopt", "--forget-mounts")
    site.unlink_worker("preflight")


def test_d42_a_former_disk_on_a_mount_below_the_root_erases_nothing(site):
    jobs = site.queue(count=3)
    below = site.root / jobs[0].tenant.run_id
    former = {"prefix": with_mount(shutil.copytree(below, site.folder / "former"), below)}
    seed.write_files(site.root, seed.add_artifacts(site.web, [jobs[0].tenant], 5))
    add_uploads(site, site.root, 20)
    assert "newest" in site.drain(exits=1, **former).text

    # Neither a hold nor later uploads elsewhere end the refusal.
    site.web.execute("delete from artifacts")
    add_uploads(site, site.root)
    seed.add_hold(site.web, "uploader")
    assert "newest" in site.drain(exits=1, **former).text
    assert site.outcomes(jobs) == ["available"] * 3
    site.drain(prefix=with_mount(below, below))
    assert site.kept(jobs) == []


def test_d42_a_former_disk_is_told_by_uploads_that_are_far_from_the_newest(site):
    jobs = site.queue(count=3)
    below = site.root / jobs[0].tenant.run_id
    former = with_mount(shutil.copytree(below, site.folder / "former"), below)
    seed.write_files(site.root, seed.add_artifacts(site.web, [jobs[0].tenant], 5))
    later = seed.add_tenants(site.web, [f"later-{number}" for number in range(200)])
    seed.write_files(site.root, seed.add_artifacts(site.web, later, 1))
    add_uploads(site, site.root)
    assert "newest" in site.drain(exits=1, prefix=former).text
    assert site.outcomes(jobs) == ["available"] * 3


def test_d42_a_former_disk_is_told_by_uploads_that_are_never_the_last_of_their_run(site):
    jobs = [seed.add_job(site.web, site.tenant(), "archive/old")]
    seed.write_files(site.root, ["archive/old"])
    below = site.root / "archive"
    former = with_mount(shutil.copytree(below, site.folder / "former"), below)
    for tenant in seed.add_tenants(site.web, ["first", "second", "third"]):
        seed.add_artifact(site.web, tenant, path := f"archive/{tenant.run_id}")
        seed.write_files(site.root, [path, *seed.add_artifacts(site.web, [tenant], 60)])
    add_uploads(site, site.root)
    assert "newest" in site.drain(exits=1, prefix=former).text
    assert site.outcomes(jobs) == ["available"]


def test_d42_uploads_to_an_old_run_show_a_copy_too(site):
    jobs = site.queue(count=3)
    newer = seed.add_tenants(site.web, map(str, range(60)))
    seed.write_files(site.root, seed.add_artifacts(site.web, newer, 1))
    site.unlink_worker("storage", "adopt")
    former = shutil.copytree(site.root, site.folder / "former")
    seed.write_files(site.root, seed.add_artifacts(site.web, [jobs[0].tenant], 5))
    site.owner.execute("update artifacts set uploaded_at = uploaded_at - interval '5 minutes'")
    assert "newest" in site.drain(exits=1, ARTIFACT_STORAGE_ROOT=former).text


def test_d42_a_copy_stays_refused_when_the_uploads_that_it_lacks_are_deleted(site):
    jobs = site.queue(count=3)
    site.unlink_worker("storage", "adopt")
    former = {"ARTIFACT_STORAGE_ROOT": shutil.copytree(site.root, site.folder / "former")}
    add_uploads(site, site.root)
    assert "newest" in site.drain(exits=1, **former).text
    site.web.execute("delete from artifacts")
    assert "newest" in site.drain(exits=1, **former).text
    site.drain()
    assert site.kept(jobs) == []


@pytest.mark.parametrize("behind", [False, True])
def test_d42_adopting_a_new_disk_below_the_root_shuts_out_the_former(site, behind):
    tenant = site.tenant()
    jobs = seed.add_jobs(site.web, [tenant], 3, due_in="1 hour")
    seed.write_files(site.root, [job.path for job in jobs])
    below = site.root / tenant.run_id
    real = with_mount(below, below)
    site.drain(prefix=real)
    former = with_mount(shutil.copytree(below, site.folder / "former"), below)
    if behind:
        site.drain(prefix=real)
    site.unlink_worker("storage", "adopt", "--replace", "--forget-mounts", prefix=real)

    site.let_time_pass()
    assert "former volume" in site.drain(exits=1, prefix=former).text
    site.drain(prefix=real)
    assert site.kept(jobs) == []


@pytest.mark.parametrize("disk", ["a copy", "empty", "retired"])
def test_d42_nothing_goes_on_a_mount_that_nobody_has_adopted(site, disk):
    jobs = site.queue(count=2)
    below = site.root / jobs[0].tenant.run_id
    ignored = shutil.ignore_patterns("*") if disk == "empty" else None
    mounted = with_mount(shutil.copytree(below, site.folder / "disk", ignore=ignored), below)
    if disk == "retired":
        site.unlink_worker("storage", "adopt", prefix=mounted)
    site.unlink_worker("storage", "adopt", "--forget-mounts")
    for prefix in mounted, []:
        assert "new mount" in site.drain(exits=1, prefix=prefix).text
    assert site.outcomes(jobs) == ["available"] * 2

    right = with_mount(below, below)
    site.unlink_worker("storage", "adopt", prefix=right)
    assert "old copy" in site.drain(exits=1, prefix=mounted).text
    site.drain(prefix=right)
    assert site.kept(jobs) == []


def test_d42_a_mount_that_comes_after_the_workers_search_is_not_crossed(site):
    site.queue("first")
    jobs = seed.add_jobs(site.web, [site.tenant()], 2, due_in="1 hour")
    seed.write_files(site.root, [job.path for job in jobs])
    below = site.root / jobs[0].tenant.run_id
    worker = site.start_worker(prefix=with_mount(site.folder, site.folder))
    wait_for(lambda: site.fences("outcome = 'deleted'"), "the search and a first erasure")

    disk = shutil.copytree(below, site.folder / "disk")
    enter = ["nsenter", "--target", worker.pid, "--user", "--mount", "--preserve-credentials"]
    run(*enter, "mount", "--bind", disk, below)
    site.wake_jobs()
    wait_for(lambda: site.causes(jobs) == ["file_unreachable"] * 2, "the jobs to be set aside")
    assert len(list(disk.rglob("*.bin"))) == 2


def test_d42_two_disks_at_each_others_mount_points_erase_nothing(site):
    tenants = seed.add_tenants(site.web, ["first", "second"])
    jobs = seed.add_jobs(site.web, tenants, 1, due_in="1 hour")
    seed.write_files(site.root, [job.path for job in jobs])
    first, second = points = [site.root / tenant.run_id for tenant in tenants]
    one, other = (shutil.copytree(point, site.folder / point.name) for point in points)
    site.drain(prefix=with_mount(one, first) + with_mount(other, second))

    site.let_time_pass()
    swapped = with_mount(other, first) + with_mount(one, second)
    assert "another mount point" in site.drain(exits=1, prefix=swapped).text
    assert set(site.outcomes(jobs)) == {"available"}


def test_d26_a_hold_is_witnessed_while_a_mount_is_gone(lone_site):
    site = lone_site
    jobs = site.queue(count=3)
    below = site.root / jobs[0].tenant.run_id
    site.unlink_worker("storage", "adopt", prefix=with_mount(below, below))
    backup = site.server.copy_data("backup")
    seed.add_hold(site.web, "acme")
    assert "--forget-mounts" in site.drain(exits=1).text

    site.server.put_back(backup)
    site.restart_server()
    assert "restored" in site.drain(exits=1, prefix=with_mount(below, below)).text
    assert site.kept(jobs) == jobs


def test_d26_a_database_that_went_back_with_the_root_is_told_by_a_mount_below_it(site):
    jobs = site.queue(count=3)
    below = site.root / jobs[0].tenant.run_id
    mounted = {"prefix": with_mount(below, below)}
    hold = seed.add_hold(site.web, "acme")
    site.drain(**mounted)

    seed.release_hold(site.web, hold)
    site.owner.execute(
        "update deletion_cutover.witness "
        "set count = 0, protections = 0, parts = default, surveyed = null"
    )
    shutil.rmtree(site.root / WITNESS)
    site.let_time_pass()
    assert "restored" in site.drain(exits=1, **mounted).text
    assert site.kept(jobs) == jobs


def test_d42_a_mount_that_cannot_keep_the_witness_stops_deletion(site):
    jobs = site.queue(count=3)
    below = site.root / jobs[0].tenant.run_id
    below.chmod(0o555)
    site.callback(below.chmod, 0o755)
    seed.add_hold(site.web, "another")
    user = [*with_mount(below, below), *obeying_permissions()]
    assert WITNESS in site.drain(exits=1, prefix=user).text
    assert site.kept(jobs) == jobs


def test_d42_an_old_copy_of_a_mount_that_gets_no_uploads_erases_nothing(site):
    tenant = site.queue()[0].tenant
    below = site.root / tenant.run_id
    jobs = seed.add_jobs(site.web, [tenant], 3, due_in="1 hour")
    seed.write_files(site.root, [job.path for job in jobs])
    former = with_mount(shutil.copytree(below, site.folder / "former"), below)
    site.drain(prefix=with_mount(below, below))

    site.let_time_pass()
    assert "old copy" in site.drain(exits=1, prefix=former).text
    site.drain(prefix=with_mount(below, below))
    assert site.kept(jobs) == []


def test_d42_uploads_that_reuse_paths_still_show_an_old_copy(site):
    jobs, paths = site.queue(count=3), [f"latest/{number}" for number in range(5)]
    seed.write_files(site.root, paths)
    first, last = site.tenant("first"), site.tenant("last")
    for path in paths:
        seed.add_artifact(site.web, first, path)
    add_uploads(site, site.root)
    for path in paths:
        seed.add_artifact(site.web, last, path)
    site.owner.execute("update artifacts set bytes = 1 where run_id = %s", [last.run_id])
    site.owner.execute("update artifacts set uploaded_at = uploaded_at - interval '2 minutes'")
    assert "newest" in site.drain(exits=1).text
    assert site.kept(jobs) == jobs


def test_d42_scattered_missing_files_complete(site):
    jobs = site.queue(count=40)
    for job in jobs[::4]:
        (site.root / job.path).unlink()
    seed.write_files(site.root, [f"{jobs[0].tenant.run_id}/0/live"])
    site.drain()
    assert site.outcomes(jobs) == (["missing"] + ["deleted"] * 3) * 10


def test_d42_a_person_confirms_in_bulk_the_files_that_are_still_absent(site, tmp_path):
    site.unlink_worker("storage", "adopt")
    back, *gone = seed.add_jobs(site.web, [site.tenant()], 1200)
    site.drain()
    seed.write_files(site.root, [back.path])

    assert MARKER in site.decide("confirm-missing", exits=1, ARTIFACT_STORAGE_ROOT=tmp_path).text
    assert site.decide("confirm-missing").json == {"applied": False, "jobs": 1199, "left": 1}
    assert site.audit("artifact.object.deleted") == []
    site.decide("confirm-missing", "--yes", exits=1)
    assert site.outcomes([back, *gone]) == ["available"] + ["missing"] * 1199
    for event_type in ("artifact.object.deleted", "artifact.deletion_job.confirmed_missing"):
        assert [event.actor_id for event in site.audit(event_type)] == ["responder"] * 1199


@pytest.mark.parametrize("copy", ["with its marker", "to be adopted", "at first start"])
def test_d42_a_copy_that_lacks_the_newest_uploads_erases_nothing(site, copy):
    jobs = site.queue(count=20)
    if copy != "at first start":
        site.unlink_worker("storage", "adopt")
    former = {"ARTIFACT_STORAGE_ROOT": shutil.copytree(site.root, site.folder / "former")}
    paths = add_uploads(site, site.root)
    # Newer runs, whose artifacts are too new to judge by.
    newer = seed.add_tenants(site.web, map(str, range(60)))
    too_new = seed.add_artifacts(site.web, newer, 1)
    for root in (site.root, site.folder / "former"):
        seed.write_files(root, too_new)
    # The copy has an earlier file under one of their names, and the same under another.
    seed.write_files(site.folder / "former", paths[:2])
    (site.folder / "former" / paths[0]).write_bytes(CONTENT)

    if copy == "to be adopted":
        assert (
            "newest" in site.unlink_worker("storage", "adopt", "--replace", exits=1, **former).text
        )
    assert "StaleVolume" in site.unlink_worker("preflight", exits=1, **former).text
    assert "newest" in site.drain(exits=1, **former).text
    assert site.outcomes(jobs) == ["available"] * 20
    site.drain()
    assert site.kept(jobs) == []


def test_d42_a_site_whose_new_files_go_elsewhere_says_so_and_drains(site):
    jobs = site.queue(count=20)
    add_uploads(site, site.folder / "bucket")
    assert "--no-uploads" in site.drain(exits=1).text
    site.unlink_worker("storage", "adopt", "--no-uploads")
    site.drain()
    assert site.kept(jobs) == []


@pytest.mark.parametrize("mount_point", [False, True])
def test_d42_a_settlement_does_not_take_a_lost_directory_for_an_erasure(site, mount_point):
    site.unlink_worker("storage", "adopt")
    jobs = site.queue(count=3)
    for job in jobs:
        site.fence(job)
    (site.root / jobs[0].tenant.run_id).rename(site.folder / "unmounted")
    if mount_point:
        (directory := (site.root / jobs[0].path).parent).mkdir(parents=True)
        backdate(directory, 86400)
    site.settle("by-hand", "--stopped", "--yes")
    site.drain()
    assert (site.unresolved(), site.causes(jobs)) == ([], ["file_missing"] * 3)


def test_d42_names_are_utf_8_whatever_the_locale(site, tmp_path):
    program("locale-gen")
    run("localedef", "--inputfile=en_US", "--charmap=ISO-8859-1", tmp_path / "latin1")
    names = ["größe/é.bin", "文/文.bin"]
    seed.write_files(site.root, names)
    tenant = site.tenant()
    jobs = [seed.add_job(site.web, tenant, name) for name in names]
    site.drain(LOCPATH=tmp_path, LC_ALL="latin1")
    assert (site.outcomes(jobs), site.kept(jobs)) == (["deleted"] * 2, [])
