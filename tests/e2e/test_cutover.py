"""One plain cutover, driven with kubectl, and what holds once it is Active."""

import json
from types import SimpleNamespace

import psycopg
import pytest

from hack.cluster.api import condition
from hack.cluster.shell import wait_for
from tests.e2e import evidence, steps
from tests.e2e.evidence import NEW_WORKERS
from tests.support import seed

PHASES = [
    "AwaitingApproval",
    "Preparing",
    "Quiescing",
    "Verifying",
    "Migrating",
    "Starting",
    "Active",
]
CUTOVER = "deletioncutover/artifacts"

pytestmark = pytest.mark.xdist_group("cutover")


@pytest.fixture(scope="module")
def done(stage):
    with stage.scenario("cutover") as scenario:
        # At an old worker's pace this queue would outlast the test.
        queued = scenario.seed("acme", jobs=3000, live=5)
        old_pods = steps.start_old(scenario, replicas=2, env={"OLD_WORKER_UNLINK_MS": 500})
        with psycopg.connect(scenario.url) as connection:
            seed.add_hold(connection, "globex")
        held = scenario.seed("globex", jobs=20)
        wait_for(lambda: not all(file.exists() for file in queued), "old workers to erase a file")

        scenario.kubectl("apply", "-f-", input=json.dumps(scenario.cutover()))
        scenario.kubectl("wait", CUTOVER, "--for=condition=Stalled", "--timeout=180s")
        steps.wait_checked(scenario)
        unsigned = scenario.wait_status(lambda status: len(status["blockers"]) == 2)
        evidence.assert_unchanged(scenario, old_pods)

        scenario.approve()
        scenario.kubectl("wait", CUTOVER, "--for=condition=Ready", "--timeout=180s")
        yield SimpleNamespace(
            scenario=scenario, old_pods=old_pods, queued=queued, held=held, unsigned=unsigned
        )


def test_old_workers_end_then_0104_commits_then_new_workers_start(done):
    evidence.assert_in_order(done.scenario, done.old_pods)


def test_an_unsigned_cutover_reads_as_stalled_and_names_both_signoffs(done):
    status = done.unsigned["status"]
    assert status["phase"] == "AwaitingApproval"
    assert {(each["reason"], each["object"]) for each in status["blockers"]} == {
        ("SignoffMissing", "CutoverSignoff/Release"),
        ("SignoffMissing", "CutoverSignoff/Security"),
    }
    for absent in "Ready", "Reconciling", "Quiesced", "Migrated":
        assert not condition(done.unsigned, absent)


def test_new_workers_erase_the_queue_and_keep_held_and_live_files(done):
    scenario = done.scenario
    evidence.wait_erased(done.queued)
    deferred = "select from artifact_deletion_jobs where last_error_class = 'legal_hold'"
    wait_for(lambda: len(scenario.sql(deferred)) == len(done.held), "held jobs to be deferred")
    wait_for(lambda: not evidence.unresolved_fences(scenario), "every fence to settle")

    live = [
        scenario.volume / path for (path,) in scenario.sql("select storage_path from artifacts")
    ]
    assert len(live) == 5
    assert all(file.exists() for file in done.held + live)
    fenced_by_era = scenario.sql(
        """
        select completed_at > to_timestamp(%s), token is not null, count(*)
        from artifact_deletion_jobs job
            left join artifact_unlink_fences on deletion_job_id = job.id and outcome = 'deleted'
        where deletion_outcome = 'deleted' group by 1, 2
        """,
        [evidence.gate_commit(scenario)],
    )
    assert {row[:2] for row in fenced_by_era} == {(False, False), (True, True)}
    assert sum(row[2] for row in fenced_by_era) == len(done.queued)


def test_workers_and_operator_export_the_fence_metrics(done):
    scenario = done.scenario
    evidence.wait_erased(done.queued)
    wait_for(lambda: not evidence.unresolved_fences(scenario), "every fence to settle")
    workers = [evidence.scrape(scenario.api, pod) for pod in scenario.wait_pods(NEW_WORKERS, 2)]
    for metrics in *workers, evidence.scrape_operator(scenario):
        assert metrics["unlink_fence_observation_success"] == 1
        assert metrics["unlink_fences_unresolved"] == 0
        assert metrics["unlink_fence_oldest_age_seconds"] == 0
    assert sum(metrics["unlink_jobs_total"] for metrics in workers) > 0


def test_status_events_and_columns_tell_the_story(done):
    scenario = done.scenario
    cutover = scenario.api.get("DeletionCutover", "artifacts")
    status = cutover["status"]
    assert [entry["phase"] for entry in status["timeline"]] == PHASES
    assert steps.proofs(status) == dict.fromkeys(
        evidence.uids(done.old_pods), "ContainersTerminated"
    )
    assert {each["type"] for each in status["conditions"] if each["status"] == "True"} == {
        "Ready",
        "Quiesced",
        "Migrated",
    }
    scenario.api.wait_all("Event", lambda events: set(PHASES) <= {e["reason"] for e in events})
    header, row = scenario.kubectl("get", CUTOVER).stdout.splitlines()
    assert row[header.index("PHASE") :].startswith("Active")


def test_nothing_of_the_old_workers_is_left_behind(done):
    done.scenario.wait_gone("Pod", labels={"app": "worker"})
    assert done.scenario.api.get("Deployment", "worker")["spec"]["replicas"] == 0
