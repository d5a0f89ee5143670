"""What an Active cutover shows, and keeps up, over the years."""

from dataclasses import replace
from datetime import timedelta

import pytest

from cutover_operator.cluster import templates
from cutover_operator.cluster.views import Budget
from cutover_operator.decision.actions import CloseDesk, OpenDesk, SetBudget
from cutover_operator.decision.world import Failure
from cutover_operator.resources.plan import Requirement
from cutover_operator.resources.status import Proof
from fence_db.facts import Activity, PauseNote
from tests.unit.operator import builders
from tests.unit.operator.builders import SELECTOR, START, pod
from tests.unit.operator.driver import Driver

WORKERS = [Requirement(key="deletioncutover.io/role", operator="Exists")]


def seen(run, seconds, **counts):
    database = replace(run.world.database, activity=Activity(**counts))
    return run.step(seconds, database=database).status.deletion


def test_the_rate_comes_from_two_readings_and_a_reset_counter_gives_none():
    run = Driver().activate()
    assert seen(run, 0, fences_begun=1000).files_per_second is None
    assert seen(run, 10, fences_begun=1500).files_per_second == 50
    assert seen(run, 10, fences_begun=3).files_per_second is None
    assert seen(run, 200, fences_begun=500).files_per_second is None


def test_counts_at_rest_are_seldom_written_and_go_when_they_cannot_be_read():
    run = Driver().activate()
    seen(run, 0)
    resting = seen(run, 10)
    assert seen(run, 60) == resting
    assert seen(run, 300).observed_at == run.world.now
    assert run.step(database=None).status.deletion is None


@pytest.mark.parametrize(
    ("counts", "warnings"),
    [
        ({"unresolved_fences": 9, "oldest_fence_at": START - timedelta(seconds=1)}, []),
        ({"oldest_fence_at": START - timedelta(minutes=1)}, ["FenceUnresolved"]),
        ({"paused_tenants": 1}, []),
        ({"paused_tenants": 1, "refused_tenants": 1}, ["TenantsPaused"]),
        ({"dead_letters": 1}, ["DeadLetters"]),
    ],
)
def test_what_stopped_by_itself_is_a_warning(counts, warnings):
    run = Driver().activate()
    seen(run, 0, **counts)
    assert [each.reason for each in run.status.warnings] == warnings


def test_a_pause_from_outside_the_cluster_shows_who_and_why():
    run = Driver().activate().database(paused="requested", last_pause=PauseNote("dba", "INC-7"))
    assert "dba paused it: INC-7" in run.status.blockers[0].message


def test_the_toolbox_keeps_its_image_until_another_has_run():
    run = Driver().activate().change(spec=builders.cutover(newWorkers={"image": "new:2"}).spec)
    revision = templates.workers_revision(run.world.cutover)
    stuck = replace(run.world.workers, revision=revision, rolled_out=False)

    assert run.step(workers=stuck).database(recorded_image="new:2").status.toolbox_image == "new:1"
    assert run.step(workers=replace(stuck, rolled_out=True)).status.toolbox_image == "new:2"


def test_after_a_new_schema_the_toolbox_has_the_operators_image():
    run = Driver(own_image="operator:2").activate().database(outdated=True)

    run.step(done=run.actions, database=replace(run.world.database, outdated=False)).step(done=[])

    assert run.status.toolbox_image == "operator:2"


def test_a_refused_budget_is_only_a_warning():
    run = Driver().activate()
    refused = run.world.say.kubernetes_refused("PodDisruptionBudget/a", "no")
    for facts in (
        {"cautions": [refused]},
        {"budgets": [], "failure": Failure(SetBudget(True), refused)},
    ):
        run.step(**{"cautions": []} | facts)
        assert ([each.reason for each in run.status.warnings], run.reasons) == (
            [refused.reason],
            [],
        )


@pytest.mark.parametrize(
    ("budgets", "single_node", "actions"),
    [
        ([], False, [SetBudget(True)]),
        ([Budget(False, SELECTOR)], False, [SetBudget(True)]),
        ([Budget(True, WORKERS)], False, []),
        ([], True, []),
        ([Budget(False, [])], False, []),
        ([Budget(True, WORKERS), Budget(False, WORKERS)], False, [SetBudget(False)]),
    ],
)
def test_a_budget_is_kept_unless_it_would_stall_a_drain(budgets, single_node, actions):
    run = Driver(single_node_claim=single_node).activate()
    assert run.step(budgets=budgets).actions == actions


def test_a_desk_opens_on_request_and_goes_with_its_command():
    run = Driver().activate().sign("HoldDesk", "counsel")
    name = run.action(OpenDesk).request.metadata.name
    assert "HoldDesk" not in [each.type for each in run.status.signoffs]

    desk = pod(name, "desk", running_since=START, containers=())
    assert run.step(seconds=3600, pods=[desk]).actions == []
    assert run.step(pods=[replace(desk, proof=Proof.TERMINATED)]).action(CloseDesk).name == name


def test_a_desk_that_never_starts_is_given_up():
    assert Driver().activate().sign("HoldDesk", "counsel").step(600).kinds == ["CloseDesk"]


def test_a_voided_approval_names_the_change():
    run = Driver().sign("Release", "release-manager")

    run.change(spec=builders.cutover(newWorkers={"image": "new:2"}).spec).step()

    assert 'newImage from "new:1" to "new:2"' in run.status.signoffs[0].note
