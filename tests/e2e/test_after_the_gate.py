"""Life with new workers. The tests share one cutover, and each leaves it Active."""

import itertools

import pytest

from cutover_operator.names import API_VERSION
from hack.cluster.api import ApiError, condition, is_ready
from hack.cluster.shell import wait_for
from tests.e2e import evidence, steps
from tests.e2e.evidence import NEW_WORKERS, uids
from tests.support.policies import denial
from tests.support.postgres import PASSWORD
from tests.support.scenario.manifests import manifest

pytestmark = pytest.mark.xdist_group("after-the-gate")
TENANTS = (f"tenant-{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def shared(stage):
    with stage.scenario("active") as scenario:
        scenario.seed(jobs=1, live=3)
        scenario.api.create(scenario.old_deployment(replicas=0))
        scenario.activate(steps.small_cutover(scenario))
        yield scenario


@pytest.fixture
def scenario(shared):
    steps.wait_ready(shared)
    return shared


def assert_deleting(scenario):
    steps.wait_ready(scenario)
    evidence.wait_erased(scenario.seed(next(TENANTS), jobs=5))


def queue_while_paused(scenario):
    """New jobs' files, once a worker reports the pause."""
    files = scenario.seed(next(TENANTS), jobs=5)
    (worker, *_) = scenario.wait_pods(NEW_WORKERS, scenario.status()["workers"]["desired"])
    wait_for(
        lambda: evidence.scrape(scenario.api, worker)["unlink_deletion_paused"] == 1,
        "the worker to report the pause",
    )
    assert all(file.exists() for file in files)
    return files


def test_c12_an_abort_after_the_gate_is_refused(scenario):
    record = steps.wait_signoff(scenario, scenario.sign("Abort"), "Applied", "Ignored")
    assert record["state"] == "Ignored"
    assert "Pause" in record["note"]
    assert scenario.api.get("Deployment", "worker")["spec"]["replicas"] == 0
    assert_deleting(scenario)


def test_c15_a_dropped_guard_pauses_deletion_until_a_resume_restores_it(scenario):
    guard = "a_deletion_cutover_hold"
    scenario.sql(f"drop trigger {guard} on legal_holds")
    steps.wake(scenario)
    blocker = steps.wait_blocked(scenario, "SchemaDrift", guard)
    assert condition(scenario.wait_phase("Paused"), "Stalled")
    files = queue_while_paused(scenario)

    steps.follow(scenario, blocker, user="responder")
    steps.wait_ready(scenario)
    assert scenario.sql("select tgenabled from pg_trigger where tgname = %s", [guard]) == [("A",)]
    evidence.wait_erased(files)


def test_c15_a_secret_pointed_at_another_database_blocks_and_revives_nothing(scenario):
    with steps.other_database(scenario):
        steps.wait_blocked(scenario, "DatabaseChanged", "Secret/app-db")
        record = steps.wait_signoff(scenario, scenario.sign("Abort"), "Applied", "Ignored")
        assert record["state"] == "Ignored"
        assert_old_pods_are_denied(scenario)
    assert_deleting(scenario)


def test_c15_a_second_cutover_for_the_same_database_is_blocked(scenario):
    scenario.api.create(steps.small_cutover(scenario, "second"))
    scenario.approve("second")
    scenario.wait_status(lambda status: len(status["signoffs"]) == 2, "second")
    steps.wait_blocked(scenario, "DatabaseOwnedByAnother", "DeletionCutover/artifacts", "second")
    assert not scenario.api.find("Deployment", "second-unlink-worker")
    scenario.api.delete("DeletionCutover", "second")
    scenario.wait_gone("DeletionCutover", "second")
    assert_deleting(scenario)


def test_a_database_outage_reads_as_unknown_and_restarts_nothing(scenario):
    (worker,) = scenario.wait_pods(NEW_WORKERS, 1)
    with steps.database_down(scenario):
        scenario.wait_blocker("DatabaseUnavailable")
        for metrics in evidence.scrape(scenario.api, worker), evidence.scrape_operator(scenario):
            assert metrics["unlink_fence_observation_success"] == 0
            assert "unlink_fences_unresolved" not in metrics
    assert_deleting(scenario)
    for pod in *scenario.wait_pods(NEW_WORKERS, 1), scenario.operator.wait_ready():
        assert pod["status"]["containerStatuses"][0]["restartCount"] == 0


def test_c35_the_workers_deployment_is_put_back_and_a_quota_is_named(scenario):
    name = "artifacts-unlink-worker"
    written = scenario.api.get("Deployment", name)["spec"]
    for change in {"paused": True, "minReadySeconds": 5}, {"replicas": 0}:
        scenario.api.patch("Deployment", name, {"spec": change})
        scenario.wait("Deployment", lambda found: found["spec"] == written, name)
    scenario.wait_pods(NEW_WORKERS, 1)
    steps.wait_ready(scenario)

    # This cluster runs no quota controller, so the test writes the count.
    full = {"pods": "1"}
    scenario.api.create(manifest("v1", "ResourceQuota", "full", spec={"hard": full}))
    scenario.api.patch("ResourceQuota", "full", {"status": {"hard": full, "used": full}}, "status")
    pod = steps.bare_pod("probe", scenario.old_pod_template("probe"))
    wait_for(lambda: "exceeded quota" in (denial(scenario.api, pod) or ""), "the quota")
    steps.edit(scenario, newWorkers={"replicas": 2})
    steps.wait_blocked(scenario, "WorkersNotReady", "exceeded quota")
    scenario.api.delete("ResourceQuota", "full")
    steps.edit(scenario, newWorkers={"replicas": 1})
    assert_deleting(scenario)


def test_c36_a_rotated_password_is_followed_and_a_worker_that_cannot_delete_says_why(scenario):
    login = f"{scenario.database}_rotated"
    scenario.sql(f"create role {login} login password 'rotated' in role owner")
    steps.point_secret_at(
        scenario, scenario.pod_url.replace(f"owner:{PASSWORD}", f"{login}:rotated")
    )
    logins = "select distinct usename from pg_stat_activity where datname = current_database() "
    logins += "and application_name = 'unlink-worker'"
    wait_for(lambda: scenario.sql(logins) == [(login,)], "the workers to use the new login")
    assert_deleting(scenario)

    marker = (scenario.volume / ".deletion-cutover-root").rename(scenario.volume / "away")
    steps.wait_blocked(scenario, "WorkersNotReady", "WrongVolume")
    assert not condition(scenario.api.get("DeletionCutover", "artifacts"), "Ready")
    marker.rename(scenario.volume / ".deletion-cutover-root")
    assert_deleting(scenario)


def test_c17_workers_are_scaled_upgraded_paused_and_resumed_under_load(scenario):
    files, scrapes = [], []

    def add_load():
        files.extend(scenario.seed(next(TENANTS), jobs=200))

    def scrape_everything():
        scrapes.extend([evidence.scrape_operator(scenario), scrape_any_worker(scenario)])

    with steps.repeating(add_load, interval=0.5), steps.repeating(scrape_everything, interval=1):
        steps.edit(scenario, newWorkers={"replicas": 2})
        before = scenario.wait_pods(NEW_WORKERS, 2)

        steps.edit(scenario, newWorkers={"image": steps.another_tag(scenario)})
        scenario.api.wait_all("Pod", lambda pods: not uids(pods) & uids(before), labels=NEW_WORKERS)
        steps.wait_ready(scenario)

        scenario.sign("Pause")
        scenario.wait_phase("Paused")
        fences = "select count(*) from artifact_unlink_fences"
        begun, kept = scenario.sql(fences), queue_while_paused(scenario)
        steps.edit(scenario, newWorkers={"replicas": 1})
        scenario.api.wait_all("Pod", lambda pods: len(pods) == 1, labels=NEW_WORKERS)
        assert scenario.sql(fences) == begun
        assert all(file.exists() for file in kept)

        scenario.sign("Resume")
        steps.wait_ready(scenario)

    evidence.wait_erased(files + kept)
    wait_for(lambda: not evidence.unresolved_fences(scenario), "every fence to settle")
    assert scenario.sql("select from deletion_cutover.quarantines") == []
    assert {metrics["unlink_fence_observation_success"] for metrics in scrapes} == {1}


def scrape_any_worker(scenario):
    """Fails if no worker is ready. One that stops before it answers is passed over."""
    failure = None
    for _ in range(2):
        ready = [pod for pod in scenario.api.list("Pod", NEW_WORKERS) if is_ready(pod)]
        assert ready
        try:
            return evidence.scrape(scenario.api, ready[0])
        except ApiError as error:
            failure = error
    raise failure


def test_the_workers_are_scaled_through_the_cutover_and_evicted_one_at_a_time(scenario):
    scenario.kubectl("scale", "cutover/artifacts", "--replicas=2", user="responder")
    first, second = scenario.wait_pods(NEW_WORKERS, 2)
    assert first["spec"]["affinity"].keys() == {"podAntiAffinity"}

    def evict(pod):
        path = f"/api/v1/namespaces/{scenario.namespace}/pods/{evidence.name_of(pod)}/eviction"
        body = manifest("policy/v1", "Eviction", evidence.name_of(pod))
        scenario.api.request("POST", path, {}, body)

    scenario.wait("PodDisruptionBudget", lambda it: it["status"]["disruptionsAllowed"] == 1)
    evict(first)
    with pytest.raises(ApiError, match="disruption budget"):
        evict(second)

    # Its minimum needs no metrics server, but the same reads and writes as a metric would.
    target = {"apiVersion": API_VERSION, "kind": "DeletionCutover", "name": "artifacts"}
    spec = {"scaleTargetRef": target, "maxReplicas": 1}
    scenario.api.create(manifest("autoscaling/v2", "HorizontalPodAutoscaler", "few", spec=spec))
    scenario.api.wait_all("Pod", lambda pods: len(pods) == 1, labels=NEW_WORKERS)
    scenario.api.delete("HorizontalPodAutoscaler", "few")
    assert_deleting(scenario)


@pytest.mark.parametrize("owner", [None, "lost/artifacts/uid"], ids=["deleted", "c39_lost"])
def test_a_new_cutover_adopts_the_database_of_one_that_is_gone(scenario, owner):
    committed = evidence.gate_commit(scenario)
    scenario.api.delete("DeletionCutover", "artifacts")
    scenario.wait_gone("DeletionCutover")
    scenario.wait_gone("Pod")
    assert_old_pods_are_denied(scenario)

    # The operator may not read that namespace, so it cannot see that the owner is gone.
    scenario.sql("update deletion_cutover.state set owner = coalesce(%s, owner)", [owner])
    scenario.api.create(steps.small_cutover(scenario))
    if owner:
        blocker = steps.wait_blocked(scenario, "DatabaseOwnedByAnother", "takeOverFrom")
        steps.follow(scenario, blocker, user="release-manager")
        scenario.wait_status(lambda status: "takesOverFrom" in status["plan"]["terms"])
    scenario.approve()
    status = scenario.wait_phase("Active")["status"]
    assert status["plan"]["alreadyMigrated"]
    assert evidence.gate_commit(scenario) == committed
    assert_deleting(scenario)


def assert_old_pods_are_denied(scenario):
    with pytest.raises(ApiError, match="is locked out"):
        scenario.api.create(steps.bare_pod("old", scenario.old_pod_template()), dry_run=True)
