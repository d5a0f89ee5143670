"""A refused hold's pause is as durable as a hold, however many there are: G5."""

import pytest

from tests.db.harness.processes import wait_for
from tests.db.harness.site import refused
from tests.support import application, seed
from tests.support.application import statements


def lose_the_memos(site):
    """A crash loses them unless the server happened to write its log just then."""
    site.admin.execute("select setval(memory, 0) from deletion_cutover.refusal_slots")


def assert_only_these_are_paused(site, logins):
    jobs = [job for login in logins for job in site.queue(login)]
    others = site.queue("bystander", 3)
    site.resume()
    site.drain()
    assert site.kept(jobs + others) == jobs
    assert sorted(site.paused_tenants()) == sorted(logins)
    return jobs


def test_d31_a_crash_just_after_a_refused_hold_keeps_its_pause(lone_site):
    site = lone_site
    stuck = site.fence(*site.queue())
    with refused():
        seed.add_hold(site.web, "acme")
    site.crash_server()
    lose_the_memos(site)

    stuck._replace(connection=site.connect("worker")).finish()
    site.crash_server()
    site.unlink_worker("storage", "adopt")
    jobs = assert_only_these_are_paused(site, ["acme"])
    assert site.paused_tenants() == {"acme": "hold_maybe_refused"}

    site.crash_server()
    site.resume("--tenant", "acme")
    site.drain()
    assert site.outcomes(jobs) == ["deleted"]


def test_d31_a_worker_makes_a_refusal_outlast_any_later_crash(lone_site):
    site = lone_site
    stuck = site.fence(*site.queue())
    site.refuse_a_hold()
    stuck.finish()
    site.unlink_worker("storage", "adopt")
    site.drain()
    lose_the_memos(site)
    site.crash_server()
    assert_only_these_are_paused(site, ["acme"])
    assert site.paused_tenants() == {"acme": "hold_refused"}


@pytest.mark.parametrize("how", ["clean restart", "crash with no fence"])
def test_d31_a_restart_that_can_have_lost_no_refusal_pauses_nobody(lone_site, how):
    site = lone_site
    lease = site.fence(*site.queue())
    if how == "clean restart":
        site.server.stop()
        site.restart_server()
    else:
        lease.finish()
        site.unlink_worker("storage", "adopt")
        site.owner.execute("update deletion_cutover.slow_fences set settled_at = 'epoch'")
        site.drain()
        site.crash_server()
    assert site.paused_tenants() == {}


@pytest.mark.parametrize("worker_runs", [False, True])
def test_d31_a_hundred_refusals_are_all_listed_and_outlast_a_resume(site, worker_runs):
    logins = [f"tenant-{number}" for number in range(100)]
    tenants, connection = seed.add_tenants(site.web, logins), site.connect("worker")
    stuck = [site.fence(*site.queue(tenant), connection=connection) for tenant in tenants]
    site.unlink_worker("storage", "adopt")
    worker = site.start_worker() if worker_runs else None
    list(site.background.map(site.refuse_a_hold, logins))
    for lease in stuck:
        lease.finish()
    if worker:
        wait_for(
            lambda: worker.metrics().get("unlink_tenants_paused:hold_refused") == 100, "the gauge"
        )
        worker.stop()

    first, second, third, *rest = assert_only_these_are_paused(site, logins)
    seed.release_hold(site.web, seed.add_hold(site.web, first.tenant.login))
    site.resume("--tenant", second.tenant.login, "--tenant", third.tenant.login)
    site.drain()
    assert site.kept([first, second, third, *rest]) == rest


def test_d31_a_slow_fence_that_refused_nothing_pauses_nobody(site):
    stuck, slow = site.fence(*site.queue()), site.fence(*site.queue("slow"))
    with refused():
        seed.add_hold(site.web, "acme")
    stuck.finish()
    slow.finish()
    assert_only_these_are_paused(site, ["acme"])


def test_a_hold_that_is_landing_on_a_refusal_stalls_no_worker(site):
    stuck = site.fence(*site.queue())
    site.refuse_a_hold()
    stuck.finish()
    others = site.queue("globex", 3)
    with site.web.transaction():
        seed.add_hold(site.web, "acme")
        site.drain()
    assert (site.kept(others), site.paused_tenants()) == ([], {})


def test_d31_a_hold_that_lands_after_a_crash_casts_no_doubt_on_new_fences(lone_site):
    site = lone_site
    stuck = site.fence(*site.queue())
    with refused():
        seed.add_hold(site.web, "acme")
    stuck.finish()
    site.admin.execute("checkpoint")
    site.crash_server()
    others = site.queue("globex", 100)
    with site.web.transaction():
        seed.add_hold(site.web, "acme")
        site.drain()
    assert site.kept(others) == []
    assert "globex" not in site.paused_tenants()


@pytest.mark.parametrize("change", ["transfer", "rename", "reinstall"])
def test_d45_a_refused_change_of_owner_pauses_the_tenant_until_a_person_resumes(site, change):
    (stuck, *jobs), heir = site.queue(count=3), site.tenant("globex")
    fence, tenant = site.fence(stuck), stuck.tenant
    site.wait_for_fences_up_to("100 ms")
    if change == "reinstall":
        statements.uninstall(site.web, tenant.installation_id)
    move = "update repositories set installation_id = %s where id = %s"
    with refused():
        if change == "rename":
            application.rename(site.web, tenant, "renamed")
        else:
            site.web.execute(move, [heir.installation_id, tenant.repository_id])
    fence.finish()
    seed.release_hold(site.web, seed.add_hold(site.web, "acme"))
    site.drain()
    assert (site.kept(jobs), site.paused_tenants()["acme"]) == (jobs, "change_refused")

    site.resume("--tenant=acme")
    site.drain()
    assert site.kept(jobs) == []


def test_d31_a_hold_on_an_uninstalled_account_that_times_out_pauses_it(site):
    (job,) = site.queue()
    site.fence(job)
    statements.uninstall(site.web, job.tenant.installation_id)
    site.let_the_trial_end()
    site.web.execute("set statement_timeout = '1s'")
    with refused("57014"):
        seed.add_hold(site.web, "acme")
    assert site.paused_tenants() == {"acme": "hold_refused"}


def test_d31_no_pause_hides_another_that_the_same_resume_would_end(site):
    statements.uninstall(site.web, site.tenant().installation_id)
    site.let_the_trial_end()
    seed.add_hold(site.web, "acme")
    site.owner.execute("delete from legal_holds")
    listed = site.fence_db("hold", "list", "--json").json["paused_tenants"]
    assert [row["reason"] for row in listed] == ["hold_unmatched", "hold_deleted"]
