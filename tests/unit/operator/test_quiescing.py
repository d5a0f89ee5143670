from dataclasses import replace
from datetime import timedelta

import pytest

from cutover_operator.decision.actions import Gate, Scale
from cutover_operator.models.status import Proof
from fence_db.facts import WorkerTrace
from tests.unit.operator import builders
from tests.unit.operator.builders import OLD, START, pod, workload
from tests.unit.operator.driver import Driver

POD = pod()
HELD = replace(POD, finalizers=("deletioncutover.io/proof-cutover-uid",))
LATER = START + timedelta(seconds=30)


def test_nothing_is_stopped_until_a_dry_run_is_denied():
    run = Driver().lock()
    assert (run.reasons, run.kinds) == (["PolicyNotEnforced"], ["SetFinalizer", "HoldPod"])

    run.step(lock_doubt=None)
    assert run.kinds == ["SetFinalizer", "HoldPod", "Scale"]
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
        (WorkerTrace(f"{POD.name}-1", leases=1), []),
        (WorkerTrace(f"{POD.name}-1", last_ended_at=LATER), ["ActiveAfterStop"]),
        (WorkerTrace("VM.example.org-41", leases=1), []),
        (WorkerTrace("vm-41", last_ended_at=LATER), ["ActiveAfterStop"]),
        (WorkerTrace("vm-2-41", leases=1), ["UndeclaredWorker"]),
        (WorkerTrace("worker-vm-41", last_ended_at=START), ["UndeclaredWorker"]),
        (WorkerTrace("worker-5d4f-zzzzz-1", last_ended_at=START), []),
        (WorkerTrace("worker-5d4f-zzzzz-1", last_ended_at=LATER), ["UndeclaredWorker"]),
        (WorkerTrace("worker-5d4f-zzzzz-1", leases=1), ["UndeclaredWorker"]),
    ],
)
def test_every_worker_in_the_queue_is_accounted_for(trace, reasons):
    run = Driver(cutover=builders.cutover(oldWorkers={"externalHosts": ["vm"]}))
    run.sign("HostStopped", host="vm").quiesce().stop_pods().database(workers=(trace,))

    assert (run.reasons, "Gate" in run.kinds) == (reasons, not reasons)
    if trace.leases and not reasons:
        assert run.action(Gate).stopped == (trace.worker_id,)


def test_an_abort_ends_the_attempt_in_the_database_before_it_restores():
    run = Driver().quiesce().step(pods=[HELD], workloads={OLD: workload(replicas=0)}).sign("Abort")
    assert run.kinds == ["SetFinalizer", "Abort"]

    run.database(stage="aborted")
    assert (run.action(Scale).replicas, "DeleteLock" in run.kinds) == (2, True)

    run.step(lock=None, workloads={OLD: workload()}, preflight=None)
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
