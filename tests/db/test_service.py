"""The running worker and the inventory: drain, health and metrics. G7 and G9."""

import re
import signal

import pytest

from tests.db.harness.processes import wait_for
from tests.db.harness.site import STAGES
from tests.support import seed

pytestmark = pytest.mark.any_version

FENCE_GAUGES = ["unlink_fences_unresolved", "unlink_fence_oldest_age_seconds"]


@pytest.mark.parametrize(
    ("stage", "name"),
    [
        *((stage, "SIGTERM") for stage in STAGES),
        ("after begin", "SIGINT"),
        ("after begin", "SIGHUP"),
    ],
)
def test_a_signal_at_any_step_strands_no_fence_and_no_lease(site, stage, name):
    jobs = site.queue(count=40)
    worker, go_on = site.park_worker(stage)
    worker.signal(signal.Signals[name])
    go_on()
    assert worker.wait() == 0

    assert site.unresolved() == []
    kept = site.kept(jobs)
    assert site.outcomes(jobs) == ["available" if job in kept else "deleted" for job in jobs]


def test_several_workers_erase_each_file_once(site):
    jobs = seed.seed(site.url("web"), site.root, ["acme", "globex", "initech"], jobs=500, live=5)
    workers = [site.start_worker(lanes=2, BOARDREADYOPS_WORKER_ID="same") for _ in range(3)]
    site.wait_until_empty()

    assert len({worker.id for worker in workers}) == 3
    assert len(list(site.root.rglob("*.bin"))) == 15
    assert len(site.fences("outcome = 'deleted'")) == len(site.fences()) == len(jobs)
    assert len(site.audit("artifact.object.deleted")) == len(jobs)


def test_a_worker_is_not_ready_and_erases_nothing_until_0104_is_applied(prepared):
    jobs = prepared.queue()
    worker = prepared.start_worker()
    worker.wait_event("waiting", reason="NotMigrated")
    assert worker.get("/health/live") == (200, '{"ok": true}')
    wait_for(lambda: worker.why_not_ready() == "NotMigrated", "the cause to show")
    assert prepared.kept(jobs) == jobs

    prepared.migrate()
    prepared.wait_until_empty()
    assert worker.get("/health/ready") == (200, '{"ok": true}')


def test_metrics_tell_the_truth_and_unknown_is_never_zero(site):
    lease = site.fence(*site.queue("fenced"))
    site.queue("held", 2)
    seed.add_hold(site.web, "held")
    site.queue("free", 3)
    worker = site.start_worker(proxied=True)
    wait_for(lambda: worker.metrics()["unlink_jobs_total:deleted"] == 3, "three deletions")

    metrics = worker.metrics()
    expected = {
        "unlink_fence_observation_success": 1,
        "unlink_fences_unresolved": 1,
        "unlink_jobs_total:held": 2,
        "unlink_deferred_jobs": 2,
        "unlink_backlog_jobs": 0,
    }
    assert expected.items() <= metrics.items()
    assert metrics["unlink_fence_oldest_age_seconds"] > 0

    site.proxy.refusing = True
    site.proxy.cut_all()
    metrics = worker.metrics()
    assert metrics["unlink_fence_observation_success"] == 0
    assert metrics["unlink_queue_observation_success"] == 0
    assert not {*FENCE_GAUGES, "unlink_backlog_jobs"} & metrics.keys()

    lease.finish()
    site.proxy.refusing = False
    assert [worker.metrics()[name] for name in FENCE_GAUGES] == [0, 0]


def test_inspect_reports_a_count_and_the_oldest_start_with_two_columns_of_access(site):
    empty = site.fence_db("inspect", login="observer").json
    assert empty == {"status": "observed", "unresolvedCount": 0, "oldestStartedAt": None}

    settled, *_ = [site.fence(job) for job in site.queue(count=3)]
    settled.finish()
    site.admin.execute(f"alter database {site.database} set timezone = 'Asia/Tokyo'")
    result = site.fence_db("inspect", login="observer")
    oldest = site.unresolved()[0].started_at.isoformat(timespec="milliseconds")
    assert result.json == empty | {"unresolvedCount": 2, "oldestStartedAt": f"{oldest[:23]}Z"}
    assert re.fullmatch(r"[^\n]+\n", result.text)


def test_inspect_says_unknown_and_why(site, baseline):
    def reason(where, **options):
        report = where.fence_db("inspect", exits=2, **options).json
        assert report.keys() == {"status", "reason"}
        assert report["status"] == "unknown"
        return report["reason"]

    assert reason(site, DATABASE_URL=None) == "missing_connection"
    assert reason(site, DATABASE_URL="not a URL") == "observation_failed"
    assert reason(baseline) == "schema_unavailable"
    site.admin.execute("revoke all on artifact_unlink_fences from deletion_cutover_observer")
    assert reason(site, login="observer") == "permission_denied"
    with site.owner.transaction():
        site.owner.execute("lock artifact_unlink_fences")
        assert reason(site) == "observation_failed"
