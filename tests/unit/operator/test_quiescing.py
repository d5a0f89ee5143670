from dataclasses import replace
from datetime import timedelta

import pytest

from cutover_operator.decision.actions import Gate, Scale
from cutover_operator.resources.status import Proof
from fence_db.facts import Problem, Rehearsal, StoppedWorker, WorkerTrace
from tests.unit.operator import builders
from tests.unit.operator.builders import OLD, START, pod, workload
from tests.unit.operator.driver import Driver

POD = pod()
HELD = replace(POD, finalizers=("deletioncutover.io/proof-cutover-uid",))
LATER = START + timedelta(seconds=30)
LEASED_BEFORE, LEASED_LATER = (time + timedelta(seconds=119) for time in (START, LATER))


def test_nothing_is_stopped_until_a_dry_run_is_denied():
    run = Driver().lock()
    assert (run.reasons, run.kinds) == (["PolicyNotEnforced"], ["SetFinalizer", "KeepPod"])

    run.step(lock_doubt=None)
    assert run.kinds == ["SetFinalizer", "KeepPod", "Scale"]
    assert run.status.stopped_workloads[0].replicas == 2
    assert run.step(done=run.actions, pods=[HELD]).kinds == ["SetFinalizer", "DeletePod"]


def test_a_manager_that_restores_replicas_is_not_fought():
    run = Driver().quiesce().step(pods=[replace(HELD, deadline=LATER)])

    assert "Scale" not in run.kinds


def test_a_slow_pod_reads_as_stalled_only_after_a_minute():
    run = Driver().quiesce().step(pods=[replace(HELD, deadline=START + timedelta(hours=1))])
    assert (run.reasons, run.holds) == (["PodStillRunning"], {"Reconciling"})

    assert run.step(seconds=61).holds == {"Stalled"}


def test_the_gate_needs_a_fresh_list():
    run = Driver().quiesce().step(pods_are_fresh=False).stop_pods()
    assert (run.status.phase, "Gate" in run.kinds) == ("Verifying", False)

    assert "Gate" in run.step(pods_are_fresh=True).kinds


def test_the_watchs_last_sight_of_a_pod_is_proof():
    run = Driver().quiesce().step(pods=[])
    assert run.reasons == ["PodVanished"]

    assert "Gate" in run.step(departed=[replace(POD, proof=Proof.TERMINATED)]).kinds


def test_a_pod_that_came_and_went_between_two_lists_blocks():
    run = Driver().quiesce().step(departed=[pod("worker-brief")]).stop_pods()

    assert [blocker.object for blocker in run.status.blockers] == ["Pod/worker-brief"]


def test_a_pod_cannot_be_signed_for_in_advance():
    signed = {"podName": POD.name, "podUid": POD.uid}
    run = Driver().quiesce().sign("PodStopped", **signed).step(pods=[replace(HELD, abandoned=True)])
    assert run.reasons == ["NodeLost"]

    assert "Gate" in run.sign("PodStopped", **signed).kinds
    assert run.status.pods[0].signed_by == "responder"


@pytest.mark.parametrize(
    ("trace", "reasons"),
    [
        (WorkerTrace(f"{POD.name}-1", 1, LEASED_BEFORE), []),
        (WorkerTrace(f"{POD.name}-1", last_ended_at=LATER), ["ActiveAfterStop"]),
        (WorkerTrace(f"{POD.name}-1", 1, LEASED_LATER), ["ActiveAfterStop"]),
        (WorkerTrace("vm-41", 1, LEASED_LATER), ["ActiveAfterStop"]),
        (WorkerTrace("VM.example.org-41", 1, LEASED_BEFORE), []),
        (WorkerTrace("vm-41", last_ended_at=LATER), ["ActiveAfterStop"]),
        (WorkerTrace("vm-2-41", 1, LEASED_BEFORE), ["UndeclaredWorker"]),
        (WorkerTrace("worker-vm-41", last_ended_at=START), ["UndeclaredWorker"]),
        (WorkerTrace("worker-5d4f-zzzzz-1", last_ended_at=START), []),
        (WorkerTrace("worker-5d4f-zzzzz-1", last_ended_at=LATER), ["UndeclaredWorker"]),
        (WorkerTrace("worker-5d4f-zzzzz-1", 1, LEASED_BEFORE), ["UndeclaredWorker"]),
    ],
)
def test_every_worker_in_the_queue_is_accounted_for(trace, reasons):
    run = Driver(cutover=builders.cutover(oldWorkers={"externalHosts": ["vm"]}))
    run.sign("HostStopped", host="vm").quiesce().stop_pods().database(workers=(trace,), now=LATER)

    assert (run.reasons, "Gate" in run.kinds) == (reasons, not reasons)
    if trace.leases and not reasons:
        assert run.action(Gate).stopped == (StoppedWorker(trace.worker_id, LEASED_BEFORE),)


def test_an_abort_ends_the_attempt_in_the_database_before_it_restores():
    run = Driver().quiesce().step(pods=[HELD], workloads={OLD: workload(replicas=0)}).sign("Abort")
    assert run.kinds == ["SetFinalizer", "Abort"]

    run.database(stage="aborted")
    assert (run.action(Scale).replicas, "DeleteLock" in run.kinds) == (2, True)

    run.step(lock=None, workloads={OLD: workload()})
    assert (run.status.phase, run.status.attempt) == ("Aborted", 2)
    assert "ReleasePod" in run.kinds
    assert run.step().status.signoffs[0].note == "It counted until attempt 1 was aborted."
    assert run.step().reasons == ["SignoffMissing"] * 2


def test_an_abort_needs_the_database_only_once_a_gate_was_sent():
    down = {"database": None, "findings": [builders.DATABASE_DOWN]}

    assert "DeleteLock" in Driver().quiesce().step(**down).sign("Abort").kinds
    assert "DeleteLock" not in Driver().quiesce().stop_pods().step(**down).sign("Abort").kinds


def test_deletion_releases_the_pods_and_keeps_the_lock():
    run = Driver().quiesce()
    going = {"deletion_timestamp": START, "finalizers": ["deletioncutover.io/cleanup"]}
    run.change(metadata=run.world.cutover.metadata.model_copy(update=going)).step(pods=[HELD])

    assert run.kinds == ["ReleasePod", "SetFinalizer", "Release"]


def test_c37_an_abort_is_done_only_once_the_old_workload_has_a_pod_again():
    run = (
        Driver().quiesce().step(pods=[replace(HELD, proof=Proof.TERMINATED)], pods_are_fresh=False)
    )
    run.sign("Abort").database(stage="aborted").step(lock=None, pods=[])
    assert (run.reasons, "Nudge" in run.kinds) == (["WorkloadNotRestored"], True)
    assert run.status.phase != "Aborted"

    assert run.step(pods=[pod("worker-back")]).status.phase == "Aborted"


def test_c30_a_pod_that_is_force_deleted_before_the_last_signature_blocks():
    run = Driver().sign("Release", "release-manager").step(pods=[]).sign("Security", "officer")
    assert (run.reasons, run.actions) == (["PodVanished"], [])

    assert "Prepare" in run.sign("PodStopped", podName=POD.name, podUid=POD.uid).kinds


def test_c30_a_pod_that_is_replaced_in_the_usual_way_needs_nobody():
    run = Driver().step(pods=[], departed=[replace(POD, proof=Proof.TERMINATED)]).step(departed=[])

    assert "Prepare" in run.approve().kinds


@pytest.mark.parametrize("seen_by", ["pods", "departed"])
def test_c30_an_undeclared_writer_blocks_until_it_is_proven_stopped_or_declared(seen_by):
    run = Driver().step(
        **{"pods": [POD], seen_by: [POD, pod("web-1", "web")][seen_by == "departed" :]}
    )
    run.step(pods=[POD], departed=[])
    assert (run.reasons[0], run.status.blockers[0].object) == ("PodVanished", "Pod/web-1")

    web = {"otherWriters": [{"kind": "Deployment", "name": "web"}]}
    assert "Prepare" in run.change(spec=builders.cutover(storage=web).spec).step().approve().kinds


def test_c30_an_undeclared_writer_is_never_ours_to_delete():
    run = Driver().quiesce().step(pods=[HELD, pod("web-1", "web")])

    assert [action for action in run.actions if "web-1" in str(action)] == []


def test_c30_a_stranger_stays_on_the_list_when_the_database_forgets_it():
    run = (
        Driver().database(workers=(WorkerTrace("vm-41", last_ended_at=START),)).database(workers=())
    )
    assert run.approve().reasons == ["UndeclaredWorker"]

    assert "Prepare" in run.sign("HostStopped", host="vm").kinds


@pytest.mark.parametrize("ids", [("vm-1", "vm-2"), ("vm.eu-7", "vm.us-7")])
def test_c20_a_signoff_clears_only_the_workers_that_it_names(ids):
    run = Driver().database(workers=tuple(WorkerTrace(each, 1, LEASED_BEFORE) for each in ids))
    assert "Prepare" not in run.approve().sign("HostStopped", host="vm").kinds

    run.sign("HostStopped", host="vm", workers=[ids[0]])
    assert run.reasons == ["UndeclaredWorker"]
    assert f"--worker {ids[1]}" in run.status.blockers[0].command
    assert "Prepare" in run.sign("HostStopped", host="vm", workers=[ids[1]]).kinds


def test_c31_a_host_that_starts_again_under_another_id_blocks():
    run = Driver().database(workers=(WorkerTrace("vm-41", last_ended_at=START),))
    run.sign("HostStopped", host="vm", workers=["vm-41"]).quiesce()

    run.database(workers=(WorkerTrace("vm-99", 1, LEASED_LATER),), now=LATER).stop_pods()
    assert (run.reasons, "Gate" in run.kinds) == (["UndeclaredWorker"], False)


def test_c31_a_lease_under_a_name_that_a_standby_could_share_is_no_certain_stop():
    trace = WorkerTrace("worker-0-1", 1, LEASED_BEFORE)
    run = Driver(pods=[pod("worker-0")]).quiesce().stop_pods().database(workers=(trace,))

    assert run.action(Gate).stopped == (StoppedWorker("worker-0-1", LEASED_BEFORE, False),)


def test_a_signoff_for_a_pod_ends_when_its_kubelet_reports_it_running():
    run = Driver().quiesce().step(pods=[replace(HELD, abandoned=True)], pods_are_fresh=False)
    run.sign("PodStopped", podName=POD.name, podUid=POD.uid).step(pods=[POD])

    assert run.step(pods=[], pods_are_fresh=True).reasons == ["PodVanished"]


def test_c30_a_worker_that_has_blocked_is_no_bygone_pod_once_its_lease_is_gone():
    worker = "worker-5d4f-zzzzz-1"
    run = Driver().database(workers=(WorkerTrace(worker, 1, LEASED_BEFORE),))

    run.database(workers=(WorkerTrace(worker, last_ended_at=START),))
    assert run.approve().reasons == ["UndeclaredWorker"]


def test_c20_a_signoff_that_lists_no_worker_clears_none():
    run = Driver().sign("HostStopped", host="vm", workers=[]).approve()

    assert run.database(workers=(WorkerTrace("vm-2", 1, LEASED_BEFORE),)).reasons == [
        "UndeclaredWorker"
    ]


def test_c30_an_undeclared_writer_blocks_between_its_pods():
    purge = replace(workload(), ref="CronJob/purge", labels={"app": "purge"})
    (blocker,) = Driver(neighbours=[purge]).approve().status.blockers

    assert (blocker.reason, blocker.object) == ("UndeclaredWriter", "CronJob/purge")


def test_a_pod_that_is_relabelled_and_declared_is_left_running():
    debug = pod("debug", owners=())
    run = Driver(pods=[POD, debug]).step(pods=[POD, replace(debug, labels={})])
    storage = {"otherWriters": [{"kind": "Pod", "name": "debug"}]}
    run.change(spec=builders.cutover(storage=storage).spec).step().quiesce()

    assert [each.name for each in run.status.pods] == [POD.name]


def test_a_new_releases_sql_is_rehearsed_in_mid_attempt():
    failed = Rehearsal([Problem("NotOwner", "no")])
    run = Driver().quiesce().step(rehearsal=failed).database(outdated=True)

    assert (run.reasons[0], "Prepare" in run.kinds) == ("DatabaseRefused", False)
