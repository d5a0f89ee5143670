from dataclasses import replace

import pytest

from cutover_operator.cluster import templates
from cutover_operator.cluster.views import Doubt, Preflight
from cutover_operator.decision.actions import Prepare, RunPreflight
from fence_db.facts import DatabaseFacts, Problem, Rehearsal, Ticket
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

    assert run.step(guard_doubt=None).pass_preflight().reasons == ["SignoffMissing"] * 2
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


def test_c34_workers_join_the_writer_that_keeps_a_single_node_volume():
    run = Driver(
        cutover=builders.cutover(storage=WEB),
        pods=[pod(), pod("web-1", "web")],
        single_node_claim=True,
    )
    assert run.status.colocate_with == {"app": "web"}

    assert run.step(pods=[pod()]).status.colocate_with == {
        "deletioncutover.io/cutover": "artifacts"
    }


def checks(run):
    return {check.name: check.state for check in run.status.plan.checks}


def test_the_checks_run_before_anyone_signs_and_early_signatures_wait_for_them():
    run = Driver(checked=False)
    assert (run.kinds, checks(run)) == (
        ["RunPreflight"],
        {"Rehearsal": "Passed", "Preflight": "Running"},
    )

    revision = templates.preflight_revision(run.world.cutover)
    failed = pod("preflight", trouble="ErrImagePull", containers=())
    failed = replace(failed, labels={"batch.kubernetes.io/controller-uid": "job"})
    run.step(preflight=Preflight("job", revision, START), pods=[pod(), failed]).approve()
    assert (run.status.phase, run.reasons, run.actions) == (
        "AwaitingApproval",
        ["PreflightFailed"],
        [],
    )
    assert "ErrImagePull" in run.status.plan.checks[1].message

    assert {"Prepare", "DeletePreflight"} <= set(run.step(pods=[pod()]).pass_preflight().kinds)
    assert set(checks(run).values()) == {"Passed"}


def test_a_failed_rehearsal_shows_in_the_plan_and_holds_an_approved_one_back():
    run = Driver(rehearsal=Rehearsal([Problem("NotOwner", "give it the tables")])).approve()

    assert (run.reasons, run.actions, checks(run)["Rehearsal"]) == (
        ["DatabaseRefused"],
        [],
        "Failed",
    )


def test_a_new_image_is_checked_again():
    run = Driver().change(spec=builders.cutover(newWorkers={"image": "new:2"}).spec).step()

    assert (run.actions, checks(run)["Preflight"]) == ([RunPreflight(None)], "Running")


def test_a_signoff_that_a_change_voided_does_not_count_again():
    run = Driver().sign("Release", "release-manager")
    run.step(migrations={"0001": "edited"}).step(migrations=builders.MIGRATIONS)

    assert run.reasons == ["SignoffMissing"] * 2


def neighbour(ref, **facts):
    return replace(workload(), ref=ref, **facts)


def test_c33_a_neighbour_with_the_old_labels_blocks_only_if_it_can_write_the_volume():
    harmless = pod("backup-1", "backup", labels={"app": "worker"}, containers=())
    run = Driver(neighbours=[neighbour("CronJob/backup", containers=())], pods=[pod(), harmless])
    assert "Prepare" in run.approve().kinds
    assert [each.name for each in run.status.pods] == [pod().name]

    run.step(neighbours=[neighbour("CronJob/backup")])
    assert run.reasons == ["SelectorTooWide"]
    assert "CronJob/backup" in run.status.blockers[0].message


def test_c32_a_blocker_names_an_orphaned_replica_set_and_not_its_former_deployment():
    orphan = neighbour("ReplicaSet/former-5d4f", labels={"app": "former"})
    run = Driver(pods=[pod(), pod("former-1", "former")], neighbours=[orphan])

    assert "{kind: ReplicaSet, name: former-5d4f}" in run.status.blockers[0].message


def test_c39_a_lost_cutovers_database_is_taken_over_by_a_plan_that_names_it():
    lost = Ticket("lost/artifacts/uid", 1, "")
    run = Driver().database(stage="gated", ticket=lost).approve()
    assert (run.reasons, run.actions) == (["DatabaseOwnedByAnother"], [])
    assert lost.owner in run.status.blockers[0].command

    run.change(spec=builders.cutover(database={"takeOverFrom": lost.owner}).spec).step()
    assert run.reasons == ["SignoffMissing"] * 2
    assert run.approve().action(Prepare).replacing == lost.owner
