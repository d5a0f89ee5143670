"""Holds against unlinks: G1, G4 and G5."""

import os
from concurrent.futures import as_completed

import pytest

from tests.db.harness.processes import wait_for
from tests.db.harness.site import refused
from tests.support import seed


def reactivate(connection, hold):
    connection.execute("update legal_holds set active = true where id = %s", [hold])


@pytest.fixture(params=["insert", "reactivate", "retarget"])
def write_hold(request, site):
    """Each way in which a statement can put acme under a hold."""
    if request.param == "insert":
        return lambda connection: seed.add_hold(connection, "acme")
    if request.param == "reactivate":
        hold = seed.add_hold(site.web, "acme", active=False)
        return lambda connection: reactivate(connection, hold)
    seed.add_hold(site.web, "globex")
    return lambda connection: connection.execute("update legal_holds set tenant_id = 'acme'")


def test_d01_the_old_worker_loses_a_held_file(baseline, tmp_path):
    jobs = baseline.queue()
    worker = baseline.start_old_worker(OLD_WORKER_STALL_UNTIL=tmp_path / "go")
    worker.wait_event("stalled")

    seed.add_hold(baseline.web, "acme")
    assert baseline.kept(jobs) == jobs
    (tmp_path / "go").touch()

    worker.wait_event("completed")
    assert baseline.kept(jobs) == []


def test_d01_a_hold_between_claim_and_begin_keeps_the_file(site):
    jobs = site.queue(count=3)
    worker, go_on = site.park_worker("after claim")

    seed.add_hold(site.web, "acme")
    go_on()
    worker.stop()

    assert site.kept(jobs) == jobs
    assert site.fences() == []
    for row in map(site.job, jobs):
        assert (row.status, row.attempt_count, row.last_error_class) == (
            "available", 0, "legal_hold",
        )  # fmt: skip


def test_d01_a_hold_between_begin_and_unlink_is_not_acknowledged_before_the_unlink(site):
    jobs = site.queue()
    _, go_on = site.park_worker("after begin")

    hold = site.begin_hold()
    assert site.kept(jobs) == jobs
    go_on()

    hold.result()
    assert (site.kept(jobs), site.outcomes(jobs), site.unresolved()) == ([], ["deleted"], [])


def test_d02_a_begin_waits_for_an_uncommitted_hold_and_is_held(site, write_hold):
    lease = site.lease(*site.queue())
    with site.web.transaction():
        write_hold(site.web)
        begun = site.background.submit(lease.begin)
        site.wait_until_blocked(lease.connection, begun)
    assert begun.result() == "held"
    assert site.fences() == []


def test_d02_a_batch_skips_the_tenant_of_an_uncommitted_hold(site, write_hold):
    held, others = site.queue("acme", 3), site.queue("initech", 3)
    with site.web.transaction():
        write_hold(site.web)
        worker = site.start_worker()
        wait_for(lambda: not site.kept(others), "the other tenant's files to go")
    worker.stop()
    site.let_time_pass()
    site.drain()
    assert site.kept(held) == held


def test_d02_a_hold_waits_for_an_uncommitted_fence_and_then_for_its_settlement(site, write_hold):
    lease, connection = site.lease(*site.queue()), site.connect("web")
    with lease.connection.transaction():
        assert lease.begin() == "authorized"
        hold = site.background.submit(write_hold, connection)
        site.wait_until_blocked(connection, hold)
    site.wait_until_blocked(connection, hold)
    assert not hold.done()

    lease.finish()
    hold.result()
    assert site.value("select count(*) from legal_holds where active and tenant_id = 'acme'") == 1


def test_d02_a_fence_that_stays_refuses_the_hold(site, write_hold):
    site.fence(*site.queue())
    with refused("B4401"):
        write_hold(site.web)
    assert site.value("select count(*) from legal_holds where active and tenant_id = 'acme'") == 0


def test_d02_a_fence_delays_neither_a_release_nor_an_inactive_hold(site):
    hold = seed.add_hold(site.web, "globex")
    site.fence(*site.queue())
    seed.add_hold(site.web, "acme", active=False)
    seed.release_hold(site.web, hold)
    assert site.value("select count(*) from legal_holds where not active") == 2


def test_d02_a_writer_in_replica_mode_waits_like_any_other(site):
    site.fence(*site.queue())
    site.admin.execute("set session_replication_role = replica; set statement_timeout = '200ms'")
    with refused("57014"):
        seed.add_hold(site.admin, "acme")


def test_d03_a_hundred_holds_land_in_a_purge_at_full_speed(site):
    tenant = site.tenant()
    worker = site.start_worker(lanes=2)
    turned_down = """
        select from artifact_deletion_jobs
        where status = 'available' and available_at > now() and last_error_class = 'legal_hold'
        limit 1
    """

    due = """
        select from artifact_deletion_jobs where status = 'available' and available_at <= now()
        limit 1
    """

    def files():
        return sum(name.endswith(".bin") for _, _, names in os.walk(site.root) for name in names)

    def purging():
        if not (fenced := site.unresolved()) and not site.rows(due):
            site.queue(tenant, 100)
        return fenced

    writers = [site.connect("web") for _ in range(5)]
    for _ in range(100 // len(writers)):
        site.wake_jobs()
        if files() < 1000:
            site.queue(tenant, 1000)
        wait_for(purging, "a batch to be under way", interval=0.002)
        holds = [site.background.submit(seed.add_hold, writer, "acme") for writer in writers]
        next(as_completed(holds)).result()
        held = files()
        assert site.unresolved() == []
        held += len(site.queue(tenant))
        wait_for(lambda: site.rows(turned_down), "the worker to meet the hold", interval=0.002)
        assert files() == held
        for hold in [hold.result() for hold in holds]:
            seed.release_hold(site.web, hold)
    assert site.value("select count(*) from legal_holds") == 100
    worker.stop()


@pytest.mark.parametrize("ended_by", ["hold", "resume"])
def test_d07_a_refused_hold_pauses_its_tenant_alone(site, ended_by):
    tenant = site.tenant()
    stuck = site.fence(*site.queue(tenant))
    refusal = site.place_hold(exits=1)
    assert "NOT placed" in refusal.text
    assert "fences settle" in refusal.text
    stuck.finish()

    jobs, others = site.queue(tenant, 3), site.queue("globex", 3)
    site.resume()
    site.drain()
    assert (site.kept(jobs), site.kept(others)) == (jobs, [])
    assert {site.job(job).attempt_count for job in jobs} == {0}
    listed = site.fence_db("hold", "list", "--json").json
    acme = {"tenant": "acme", "by": None, "at": None, "why": None}
    paused = [acme | {"reason": why} for why in ("hold_refused", "hold_unconfirmed")]
    assert listed == {"holds": [], "paused_tenants": paused}

    if ended_by == "hold":
        seed.release_hold(site.web, seed.add_hold(site.web, "acme"))
        site.let_time_pass()
    else:
        site.resume("--tenant", "ACME")
    site.drain()
    assert site.kept(jobs) == []


def test_d07_the_pause_outlasts_a_rolled_back_hold_and_a_rename(site):
    tenant = site.tenant()
    stuck = site.fence(*site.queue(tenant))
    site.refuse_a_hold()
    stuck.finish()

    with site.web.transaction(force_rollback=True):
        seed.add_hold(site.web, "acme")
    site.web.execute("update installations set account_login = 'acme-renamed'")

    lease = site.lease(*site.queue(tenant))
    with refused():
        lease.begin()


def test_d07_a_hold_that_rolls_back_with_a_refused_one_ends_no_pause(site):
    tenant = site.tenant()
    stuck = site.fence(*site.queue(tenant))
    site.refuse_a_hold()
    stuck.finish()
    site.fence(*site.queue("globex"))

    with refused(), site.web.transaction():
        seed.add_hold(site.web, "acme")
        seed.add_hold(site.web, "globex")

    paused = site.fence_db("hold", "list", "--json").json["paused_tenants"]
    assert [row["tenant"] for row in paused] == ["acme", "globex"]


def test_d07_a_locked_job_stalls_no_other(site):
    locked, *others = site.queue(count=4)
    worker, go_on = site.park_worker("after claim")
    with site.web.transaction():
        site.web.execute("select from artifact_deletion_jobs where id = %s for update", [locked.id])
        go_on()
        wait_for(lambda: site.outcomes(others) == ["deleted"] * 3, "the other files")
    assert (site.kept([locked]), worker.events("waiting")) == ([locked], [])


def test_d07_other_tenants_are_erased_while_a_hold_waits(site):
    site.fence(*site.queue())
    others = site.queue("globex", 3)
    worker, go_on = site.park_worker("after claim")

    # The open transaction keeps the waiting hold's locks for as long as the test needs.
    with site.web.transaction():
        site.web.execute("select pg_advisory_xact_lock(boardreadyops_hold_unlink_lock_key('acme'))")
        hold = site.begin_hold()
        go_on()
        wait_for(lambda: site.outcomes(others) == ["deleted"] * 3, "the other tenant's files")
    with refused():
        hold.result()
    assert worker.events("waiting") == []


def test_d07_a_tenant_with_an_old_fence_gets_no_new_one(site):
    first, second = site.queue(count=2)
    site.fence(first)
    site.admin.execute("select pg_sleep(2)")
    lease = site.lease(second)
    with refused():
        lease.begin()
