from dataclasses import replace

import pytest

from cutover_operator.cluster.pods import set_env
from cutover_operator.cluster.views import Container
from cutover_operator.decision import planning
from cutover_operator.decision.actions import HandBack
from tests.unit.operator import builders
from tests.unit.operator.builders import OLD, pod, workload
from tests.unit.operator.driver import Driver

ENV = {"ARTIFACT_STORAGE_ROOT": ""}
IDLE = (Container(ENV, frozenset({"artifacts"})),)
STARTED = {OLD: replace(workload(), containers=IDLE)}


def allowed(**facts):
    old = {"workloads": [{"kind": "Deployment", "name": "worker", "allowWithEnv": ENV}]}
    return Driver(cutover=builders.cutover(oldWorkers=old), **facts)


def test_it_starts_at_its_former_size_and_ready_waits_for_its_pod():
    run = allowed(workloads={OLD: workload(replicas=3)}).activate()
    assert (run.action(HandBack).replicas, run.reasons) == (3, ["WorkloadNotHandedBack"])

    run.step(workloads=STARTED, pods=[pod("back", containers=IDLE)])
    assert (run.actions, "Ready" in run.holds) == ([], False)

    run.step(seconds=4, pods=[pod("back", containers=IDLE, is_ready=True)])
    assert "Ready" in run.holds
    assert run.status.stopped_workloads[0].ready_at == run.world.now


def test_nothing_starts_before_the_lock_is_sealed():
    run = allowed().quiesce().stop_pods()
    assert "HandBack" not in run.kinds
    assert "HandBack" not in run.database(stage="gated").kinds


def test_it_is_done_once_so_its_owners_can_stop_it_again():
    run = allowed().activate().step(workloads=STARTED)

    run.step(workloads={OLD: replace(workload(replicas=0), containers=IDLE)})

    assert (run.actions, "Ready" in run.holds) == ([], True)


def test_on_a_single_node_volume_the_workers_join_it():
    run = allowed(single_node_claim=True).activate()
    run.step(workloads=STARTED, pods=[pod("back", containers=IDLE)])
    assert run.status.colocate_with == {"app": "worker"}


def test_a_successor_has_no_warning_about_a_workload_that_is_gone():
    run = allowed(owner_is_gone=True, workloads={}, pods=[]).database(stage="gated")
    assert not planning.differs_from_spec(run.world)


def test_a_workload_that_did_not_run_before_stays_down():
    run = allowed(workloads={OLD: workload(replicas=0)}, pods=[]).activate()
    assert (run.actions, "Ready" in run.holds) == ([], True)


def test_a_plan_that_was_signed_without_the_term_starts_nothing():
    run = allowed().activate()
    stored = run.status.to_json()
    del stored["plan"]["terms"]["oldWorkloads"][0]["handBack"]

    run.change(status=type(run.status).model_validate(stored)).step()

    assert run.actions == []
    assert [each.reason for each in run.status.warnings] == ["WorkloadNotHandedBack"]


@pytest.mark.parametrize(("claim", "changed"), [("artifacts", ["main"]), ("x", ["main", "proxy"])])
def test_the_variables_replace_a_reference_and_spare_a_sidecar(claim, changed):
    spec = builders.pod_body("worker")["spec"]
    spec["containers"][0]["env"] = [{"name": "ARTIFACT_STORAGE_ROOT", "valueFrom": {}}]
    spec["containers"].append({"name": "proxy"})

    set_env(spec, ENV, claim)

    blank = [{"name": "ARTIFACT_STORAGE_ROOT", "value": ""}]
    assert [each["name"] for each in spec["containers"] if each.get("env") == blank] == changed


@pytest.mark.parametrize(
    ("before", "after"),
    [(["A", *ENV, "Z"], ["A", *ENV, "Z"]), (["A", "Z"], [*ENV, "A", "Z"])],
    ids=["in place", "before all that could refer to it"],
)
def test_the_variables_keep_their_order(before, after):
    spec = builders.pod_body("worker")["spec"]
    spec["containers"][0]["env"] = [{"name": name, "value": "old"} for name in before]

    set_env(spec, ENV, "artifacts")

    expected = [{"name": name, "value": ENV.get(name, "old")} for name in after]
    assert spec["containers"][0]["env"] == expected
