"""One file with several owners: G1."""

import pytest

from tests.db.harness.site import refused
from tests.support import application, seed

pytestmark = pytest.mark.any_version

SPELLINGS = ["a/x", "a//x", "a/./x", "./a/x"]


def share(site, spelling, logins=("acme", "globex")):
    """Two tenants' jobs for one file. Each call has a directory of its own."""
    first, second = map(site.tenant, logins)
    seed.write_files(site.root, [f"{first.run_id}/a/x"])
    return (
        seed.add_job(site.web, first, f"{first.run_id}/a/x"),
        seed.add_job(site.web, second, f"{first.run_id}/{spelling}"),
    )


def test_d13_a_shared_file_is_kept_while_either_owner_is_held(site):
    seed.add_hold(site.web, "held")
    pairs = [
        share(site, spelling, logins)
        for spelling in SPELLINGS
        for logins in [("free", "held"), ("held", "free")]
    ]
    site.drain()
    files = [first for first, _ in pairs]
    assert site.kept(files) == files
    assert site.fences() == []


def test_d13_a_dead_letter_of_a_held_owner_still_keeps_the_file(site):
    job, dead = share(site, "a/x")
    site.lease(dead).fail(retryable=False)
    seed.add_hold(site.web, "globex")
    site.drain()
    assert site.kept([job]) == [job]


def test_d13_a_file_is_kept_while_a_live_artifact_names_it(site):
    acme, globex = site.tenant("acme"), site.tenant("globex")
    jobs = []
    for number, spelling in enumerate([*SPELLINGS, "a/b/../x", "a/x/"]):
        jobs.append(seed.add_job(site.web, acme, f"{number}/a/x"))
        seed.add_artifact(site.web, globex, f"{number}/{spelling}")
    seed.write_files(site.root, [job.path for job in jobs])
    site.unlink_worker("storage", "adopt")
    site.drain()
    assert site.kept(jobs) == jobs

    site.web.execute("delete from artifacts")
    site.let_time_pass()
    site.drain()
    assert site.kept(jobs) == []


def test_d13_a_held_owner_whose_artifact_went_without_a_job_still_keeps_the_file(site):
    (job,), globex = site.queue(), site.tenant("globex")
    seed.add_artifact(site.web, globex, job.path)
    hold = seed.add_hold(site.web, "globex")
    site.web.execute("delete from artifacts")
    site.drain()
    assert site.kept([job]) == [job]

    seed.release_hold(site.web, hold)
    site.let_time_pass()
    site.drain()
    assert site.outcomes([job]) == ["deleted"]


@pytest.mark.parametrize("parent", ["release_runs", "repositories", "installations"])
def test_d13_a_held_owner_whose_rows_went_by_cascade_still_keeps_the_files(site, parent):
    jobs, globex = site.queue(count=2), site.tenant("globex")
    seed.add_artifact(site.web, globex, jobs[0].path)
    seed.add_job(site.web, globex, jobs[1].path)
    hold = seed.add_hold(site.web, "globex")
    site.web.execute(f"delete from {parent} where id = any(%s)", [list(globex)])
    site.drain()
    assert site.kept(jobs) == jobs

    seed.release_hold(site.web, hold)
    site.let_time_pass()
    site.drain()
    assert site.kept(jobs) == []


def test_d13_with_no_hold_and_no_artifact_the_file_goes_and_both_jobs_end(site):
    pairs = [share(site, spelling) for spelling in SPELLINGS]
    site.drain()
    for pair in pairs:
        assert (site.kept(pair), sorted(site.outcomes(pair))) == ([], ["deleted", "missing"])


@pytest.mark.parametrize("fenced_by", ["worker", "hand"])
def test_d13_the_other_owners_hold_waits_for_the_fence(site, fenced_by):
    job, other = share(site, "a//x")
    site.web.execute(
        "update artifact_deletion_jobs set available_at = 'infinity' where id = %s", [other.id]
    )
    finish = site.fence(job).finish if fenced_by == "hand" else site.park_worker("after begin")[1]

    hold = site.begin_hold("globex")
    finish()
    hold.result()
    assert site.unresolved() == []


def test_d13_the_other_owner_gets_no_new_name_during_the_fence_and_stays_an_owner(site):
    job, other = share(site, "a//x")
    site.fence(job)
    with refused():
        application.rename(site.web, other.tenant, "b")
    site.web.execute("delete from installations where id = %s", [other.tenant.installation_id])
    site.refuse_a_hold("globex")


def test_d13_nothing_can_be_registered_on_a_fenced_path(site):
    (job,), globex = site.queue(), site.tenant("globex")
    artifact = seed.add_artifact(site.web, globex, "elsewhere")
    lease = site.fence(job)

    for path in (job.path, job.path.replace("/", "//"), f"./{job.path}"):
        with refused():
            seed.add_artifact(site.web, globex, path)
    with refused():
        site.web.execute("update artifacts set storage_path = %s", [job.path])

    lease.finish()
    assert seed.add_artifact(site.web, globex, job.path) != artifact


def test_d13_an_owner_cannot_appear_during_a_fence_with_a_hold_that_it_ignores(site):
    (job,), globex = site.queue(), site.tenant("globex")
    site.fence(job)
    with refused():
        seed.add_job(site.web, globex, job.path)
        seed.add_hold(site.web, "globex")


def test_d13_an_artifact_that_is_being_registered_keeps_its_file(site):
    (job,) = site.queue()
    worker, go_on = site.park_worker("after claim")
    with site.web.transaction():
        seed.add_artifact(site.web, job.tenant, job.path)
        go_on()
        worker.stop()
    site.let_time_pass()
    site.drain()
    assert site.kept([job]) == [job]


def test_d13_a_registration_that_meets_an_uncommitted_fence_is_refused(site):
    (job,) = site.queue()
    lease, editor = site.lease(job), site.connect("web")
    with lease.connection.transaction():
        assert lease.begin() == "authorized"
        added = site.background.submit(seed.add_artifact, editor, job.tenant, job.path)
        site.wait_until_blocked(editor, added)
    with refused():
        added.result()
