from dataclasses import replace

import pytest

from cutover_operator.decision.actions import Prepare
from cutover_operator.decision.world import Doubt
from fence_db.facts import DatabaseFacts, Ticket
from tests.unit.operator import builders
from tests.unit.operator.builders import OLD, START, pod, workload
from tests.unit.operator.driver import Driver

WEB = {"otherWriters": [{"kind": "Deployment", "name": "web"}]}


def test_nothing_is_changed_before_approval():
    run = Driver().sign("Release", "release-manager")

    assert (run.status.phase, run.reasons) == ("AwaitingApproval", ["SignoffMissing"])
    assert run.status.blockers[0].command == "kubectl cutover sign artifacts security -n app"
    assert (run.actions, run.holds) == ([], {"Stalled"})


@pytest.mark.parametrize(("two_people", "reasons"), [(True, ["SecondApproverNeeded"]), (False, [])])
def test_one_person_may_sign_both_only_if_the_install_says_so(two_people, reasons):
    run = Driver(two_people=two_people).sign("Release", "admin").sign("Security", "admin")

    assert (run.reasons, "Prepare" in run.kinds) == (reasons, not two_people)


@pytest.mark.parametrize(
    "binding", [{"cutoverUid": "other"}, {"attempt": 2}, {"planDigest": f"sha256:{'0' * 64}"}]
)
def test_a_signoff_for_anything_else_is_ignored(binding):
    run = Driver().sign("Release", "release-manager").sign("Security", "officer", **binding)

    assert [record.state for record in run.status.signoffs] == ["Counted", "Ignored"]
    assert run.actions == []


def test_a_signoff_made_without_the_policy_never_counts():
    run = Driver(guard_doubt=Doubt("admitted", admitted=True)).approve()
    assert "PolicyNotEnforced" in run.reasons

    assert run.step(guard_doubt=None).reasons == ["SignoffMissing"] * 2
    assert "Prepare" in run.approve().kinds


def test_a_signoff_older_than_the_first_status_never_counts():
    signoffs = Driver().approve().world.signoffs

    assert Driver(signoffs=signoffs).step().reasons == ["SignoffMissing"] * 2


@pytest.mark.parametrize(
    "facts",
    [
        {"workloads": {OLD: replace(workload(), images=["old:2"])}},
        {"database": DatabaseFacts("database-2", START)},
        {"migrations": {"0001": "edited"}},
        {"cutover": builders.cutover(newWorkers={"image": "new:2"})},
        {"cutover": builders.cutover(storage=WEB)},
        {"cutover": builders.cutover(oldWorkers={"externalHosts": ["vm"]})},
    ],
)
def test_the_digest_covers_what_approvers_agree_to(facts):
    assert Driver(**facts).status.plan_digest != Driver().status.plan_digest


def test_the_digest_leaves_out_what_drifts():
    drifted = Driver(
        workloads={OLD: workload(replicas=9, version="7")},
        pods=[pod("worker-5d4f-zzzzz")],
        cutover=builders.cutover(newWorkers={"replicas": 5}),
    )

    assert drifted.status.plan_digest == Driver().status.plan_digest


def old_sidecar():
    sidecar = {"name": "old", "image": "old:1", "volumeMounts": [{"name": "artifacts"}]}
    return builders.cutover(newWorkers={"podTemplate": {"spec": {"containers": [sidecar]}}})


def labelled_as_old():
    overlay = {"metadata": {"labels": {"app": "worker"}}}
    return builders.cutover(newWorkers={"podTemplate": overlay})


@pytest.mark.parametrize(
    ("facts", "reason", "named"),
    [
        ({"pods": [pod("web-1", "web")]}, "UndeclaredWriter", "Deployment/web"),
        ({"pods": [pod("web-1", "web", labels={"app": "worker"})]}, "SelectorTooWide", "web"),
        ({"workloads": {OLD: replace(workload(), loses_claims=True)}}, "WorkloadUnsupported", OLD),
        ({"cutover": labelled_as_old()}, "SelectorTooWide", "new workers"),
        ({"cutover": builders.cutover(newWorkers={"image": "old:1"})}, "OldImageAsNew", "old:1"),
        ({"cutover": old_sidecar()}, "OldImageAsNew", "old:1"),
        (
            {"database": DatabaseFacts("database-1", START, "prepared", Ticket("a/b/c", 1, ""))},
            "DatabaseOwnedByAnother",
            "DeletionCutover/b",
        ),
    ],
)
def test_an_approved_plan_waits_for_what_is_in_its_way(facts, reason, named):
    run = Driver(**facts).approve()

    assert (run.reasons, run.actions) == ([reason], [])
    assert named in run.status.blockers[0].message


def test_holds_that_protect_nothing_are_shown_but_do_not_block():
    run = Driver().database(unmatched_holds=3).approve()

    assert ([each.reason for each in run.status.warnings], run.reasons) == (["UnmatchedHolds"], [])


def test_a_missing_workload_leaves_nothing_to_sign():
    run = Driver(workloads={}, pods=[])

    assert (run.reasons, run.status.plan_digest) == (["WorkloadMissing"], None)


def test_a_successor_takes_the_database_but_a_loser_does_not_take_it_back():
    gone = Ticket("app/artifacts/earlier", 1, "")
    run = Driver(owner_is_gone=True).database(stage="prepared", ticket=gone).approve()
    assert run.action(Prepare).replacing == gone.owner

    run.database(ticket=run.action(Prepare).ticket).database(ticket=gone)
    assert run.reasons == ["DatabaseOwnedByAnother"]


def test_workers_join_the_writer_that_keeps_a_single_node_volume():
    run = Driver(
        cutover=builders.cutover(storage=WEB),
        pods=[pod(), pod("web-1", "web")],
        single_node_claim=True,
    )
    assert run.status.colocate_with == {"app": "web"}

    assert run.step(pods=[]).status.colocate_with == {"app": "web"}
