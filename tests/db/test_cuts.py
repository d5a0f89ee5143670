"""Lost connections and lost commits: G2."""

import signal

import pytest

from tests.db.harness.databases import serve
from tests.db.harness.processes import PATIENCE, wait_for
from tests.support import seed
from tests.support.proxy import CUTS


def assert_erased_once(site, jobs):
    site.wait_until_empty()
    assert site.kept(jobs) == []
    assert site.outcomes(jobs) == ["deleted"] * len(jobs)
    assert len(site.fences("outcome = 'deleted'")) == len(jobs)
    assert len(site.audit("artifact.object.deleted")) == len(site.fences("outcome = 'deleted'"))


@pytest.mark.parametrize("when", CUTS)
@pytest.mark.parametrize("step", ["claim", "begin", "complete", "settle"])
def test_d04_a_cut_commit_ends_with_every_fence_settled_by_its_owner(site, step, when):
    jobs = site.queue(count=5)
    fault = site.proxy.inject(f"{step}_batch", when)
    worker = site.start_worker(proxied=True)
    assert fault.fired.wait(PATIENCE)

    if when == "during" and step == "claim":
        # That claim may land after the worker gave its leases back, and then they must run out.
        wait_for(lambda: site.let_time_pass() or not site.kept(jobs), "the files to go")
    assert_erased_once(site, jobs)
    if when == "late":
        fault.deliver.set()
        assert fault.finished.wait(PATIENCE)
        assert_erased_once(site, jobs)
    assert {fence.worker_id for fence in site.fences()} == {worker.id}
    worker.stop()


@pytest.mark.parametrize("when", CUTS)
def test_d04_a_begin_without_an_answer_unlinks_nothing(site, when):
    jobs = site.queue(count=5)
    fault = site.proxy.inject("begin_batch", when)
    next_claim = site.proxy.inject("claim_batch", "stall", skip=1)
    site.start_worker(proxied=True)

    assert next_claim.fired.wait(PATIENCE)
    if when == "late":
        fault.deliver.set()
        assert fault.finished.wait(PATIENCE)

    assert site.kept(jobs) == jobs
    assert site.unresolved() == []
    assert {(row.status, row.attempt_count) for row in map(site.job, jobs)} == {("available", 0)}
    if when == "after":
        assert [fence.outcome for fence in site.fences()] == ["failed"] * 5
        assert len(site.audit("artifact.unlink_fence.failed")) == 5


def test_d04_a_delayed_begin_cannot_fence_a_later_claim(site):
    jobs = site.queue(count=5)
    delayed = site.proxy.inject("begin_batch", "late")
    worker, go_on = site.park_worker("after claim")

    delayed.deliver.set()
    assert delayed.finished.wait(PATIENCE)
    assert site.fences() == []
    go_on()
    assert_erased_once(site, jobs)
    worker.stop()


def test_d04_fences_outlast_an_outage_and_are_settled_after_it(site):
    jobs = site.queue(count=5)
    worker, _ = site.park_worker("after unlink")
    site.proxy.refusing = True
    site.proxy.cut_all()
    worker.wait_event("waiting", reason="DatabaseUnreachable")
    site.let_time_pass()
    site.drain()
    assert len(site.unresolved()) == 5

    # A drain that cannot reach the database yet still ends with nothing stranded.
    worker.signal(signal.SIGTERM)
    site.proxy.refusing = False
    assert worker.wait() == 0
    assert_erased_once(site, jobs)


def test_d19_fences_and_holds_survive_a_crash_with_asynchronous_commit_as_default(
    version, tmp_path
):
    lazy = {"synchronous_commit": "off", "wal_writer_delay": "10s", "wal_writer_flush_after": "1GB"}
    with (
        serve(version, autovacuum="off", **lazy) as databases,
        databases.site("live", tmp_path) as site,
    ):
        jobs = site.queue(count=5)
        site.unlink_worker("storage", "adopt")
        site.admin.execute("checkpoint")

        def count_after_a_crash(table):
            databases.server.stop(signal.SIGQUIT)
            databases.server.start()
            return site.connect("postgres").execute(f"select count(*) from {table}").fetchone()[0]

        worker, _ = site.park_worker("after unlink")
        worker.kill()
        assert site.kept(jobs) == []
        assert count_after_a_crash("artifact_unlink_fences") == 5

        seed.add_hold(site.connect("web"), "globex")
        assert count_after_a_crash("legal_holds") == 1
