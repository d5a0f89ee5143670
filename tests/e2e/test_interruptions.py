"""A cutover is interrupted in each phase: by a dead operator, an outage, an abort or a deletion."""

import re
import time
from contextlib import ExitStack, contextmanager

from hack.cluster.shell import wait_for
from tests.e2e import evidence, steps
from tests.e2e.evidence import NEW_WORKERS, name_of, uids

WORKER = {"app": "worker"}
STRANGERS_LEASE = """
    select from boardreadyops_claim_artifact_deletions('vm-1', now(), now() + interval '120 s')
"""


def each_phase(scenario, pod):
    """Lead an unsigned cutover to Active. Yields each phase while the cutover cannot leave it."""
    scenario.wait_phase("AwaitingApproval")
    yield "AwaitingApproval"
    steps.pass_first_preflight(scenario)
    scenario.approve()
    scenario.wait_status(lambda status: status["prepared"])
    yield "Preparing"
    steps.schedule(scenario, "preflight")
    scenario.wait_blocker("PodStillRunning")
    evidence.wait_signalled(scenario, pod)
    yield "Quiescing"
    scenario.sql(STRANGERS_LEASE)
    steps.kill(scenario, pod)
    scenario.wait_phase("Verifying")
    yield "Verifying"
    with steps.long_transaction(scenario):
        scenario.sign("HostStopped", host="vm")
        scenario.wait_phase("Migrating")
        yield "Migrating"
    scenario.wait_phase("Starting")
    yield "Starting"
    steps.schedule(scenario, "worker")
    steps.wait_ready(scenario)
    yield "Active"


def test_c09_the_operator_is_killed_in_each_phase(scenario):
    in_doubt, *files = scenario.seed(jobs=1, live=3) + scenario.seed("globex", jobs=10)
    (pod,) = steps.start_old(scenario, stubborn=True, env=steps.IDLE)
    scenario.api.create(steps.small_cutover(scenario, overlay=steps.UNSCHEDULED))

    for phase in each_phase(scenario, pod):
        assert scenario.status()["phase"] == phase
        scenario.operator.kill()

    assert steps.edit(scenario, newWorkers={"replicas": 1})["phase"] == "Active"
    evidence.wait_erased(files)
    assert in_doubt.exists()
    assert_migrated_once(scenario, [pod])
    wait_until_nothing_is_held(scenario)


def test_c09_two_operators_run_at_once(scenario):
    operator = scenario.operator
    operator.api.patch("Deployment", operator.name, {"spec": {"replicas": 2}})
    pods = steps.start_old(scenario, replicas=2)
    operator.api.wait_all(
        "Pod", lambda found: sum(map(evidence.is_ready, found)) == 2, labels=operator.labels
    )
    scenario.activate(steps.small_cutover(scenario))
    steps.wait_ready(scenario)
    evidence.wait_erased(scenario.seed(jobs=10))
    assert_migrated_once(scenario, pods)
    wait_until_nothing_is_held(scenario)


def test_c09_the_watch_goes_silent_and_the_api_and_the_database_go_away(scenario):
    (pod,) = steps.start_old(scenario, stubborn=True, env=steps.IDLE)
    steps.begin(scenario)
    scenario.wait_blocker("PodStillRunning")
    evidence.wait_signalled(scenario, pod)
    operator = scenario.operator.wait_ready()

    with api_packets(scenario, operator, "-j", "REJECT", "--reject-with", "tcp-reset"):
        wait_for(
            lambda: evidence.scrape_operator(scenario)["cutover_observation_success"] == 0,
            "the operator to report the outage",
        )
    steps.edit(scenario, newWorkers={"replicas": 2})

    with ExitStack() as silence:
        # Connections stay open and carry nothing, while new ones work.
        for port in api_connections(scenario, operator):
            silence.enter_context(api_packets(scenario, operator, "--sport", port, "-j", "DROP"))
        with steps.database_down(scenario):
            steps.kill(scenario, pod)
            scenario.wait_blocker("DatabaseUnavailable")
            assert not scenario.api.list("Deployment", NEW_WORKERS)
        steps.wait_ready(scenario)
    assert_migrated_once(scenario, [pod])
    wait_until_nothing_is_held(scenario)


@contextmanager
def api_packets(scenario, pod, *rule):
    """A firewall rule for one pod's packets to the API server, which runs on the same node."""
    node = scenario.cluster.control_plane
    rule = "INPUT", "-s", pod["status"]["podIP"], "-p", "tcp", "--dport", "6443", *rule
    scenario.cluster.node_exec(node, "iptables", "--wait", "--insert", *rule)
    try:
        yield
    finally:
        scenario.cluster.node_exec(node, "iptables", "--wait", "--delete", *rule)


def api_connections(scenario, pod):
    address = pod["status"]["podIP"]
    query = ["ss", "--no-header", "--tcp", "--numeric", "sport", "=", "6443"]
    listing = scenario.cluster.node_exec(scenario.cluster.control_plane, *query).stdout
    ports = re.findall(rf"{re.escape(address)}\]?:(\d+)", listing)
    assert ports
    return ports


def assert_migrated_once(scenario, old_pods):
    evidence.assert_in_order(scenario, old_pods)
    status = scenario.status()
    assert steps.proofs(status) == dict.fromkeys(uids(old_pods), "ContainersTerminated")
    assert status["stoppedWorkloads"][0]["replicas"] == len(old_pods)
    # A second gate would have rewritten the functions in a later transaction than the ledger's.
    assert scenario.sql(
        """
        select pg_xact_commit_timestamp(xmin) = to_timestamp(%s) from pg_proc
        where proname = 'boardreadyops_begin_artifact_unlink'
        """,
        [evidence.gate_commit(scenario)],
    ) == [(True,)]


def wait_until_nothing_is_held(scenario):
    scenario.api.wait_all("Pod", lambda pods: not evidence.held_pods(pods))


def test_c12_an_abort_before_the_gate_restores_the_old_workers(scenario):
    (pod,) = steps.start_old(scenario, stubborn=True)
    steps.begin(scenario)
    scenario.wait_blocker("PodStillRunning")

    # The last moment: the old worker is gone, and the gate is trying for its locks.
    with steps.long_transaction(scenario):
        steps.kill(scenario, pod)
        scenario.wait_phase("Migrating")
        scenario.sign("Abort", reason="The window has closed")
        status = scenario.wait_phase("Aborted")["status"]
    assert status["attempt"] == 2
    (restored,) = scenario.wait_pods(WORKER, 1)
    evidence.wait_erased(scenario.seed(jobs=2))
    evidence.assert_still_working(scenario, [restored])
    wait_until_nothing_is_held(scenario)

    # The next attempt's gate and abort are let go together.
    scenario.approve()
    steps.wait_blocked(scenario, "PodStillRunning", name_of(restored))
    with steps.long_transaction(scenario):
        steps.kill(scenario, restored)
        scenario.wait_phase("Migrating")
        abort = scenario.sign("Abort", reason="Second thoughts")
    if steps.wait_signoff(scenario, abort, "Applied", "Ignored")["state"] == "Applied":
        scenario.wait_phase("Aborted")
        evidence.assert_still_working(scenario, scenario.wait_pods(WORKER, 1))
    else:
        steps.wait_ready(scenario)
        evidence.assert_in_order(scenario, [pod, restored])
        assert scenario.api.get("Deployment", "worker")["spec"]["replicas"] == 0


def test_c37_an_abort_brings_back_a_workload_whose_controller_has_backed_off(scenario):
    (pod,) = steps.start_old(scenario, stubborn=True, env=steps.IDLE)
    steps.begin(scenario)
    scenario.wait_blocker("PodStillRunning")
    scenario.wait("Deployment", lambda found: not found["spec"]["replicas"], "worker")
    evidence.wait_signalled(scenario, pod)

    # Each failure doubles the ReplicaSet's wait, and each edit makes it try and fail again. So a
    # few seconds of edits earn the wait that minutes of denials would.
    scenario.api.patch("Deployment", "worker", {"spec": {"replicas": 1}})
    replicas = name_of(scenario.wait("ReplicaSet", lambda r: r["status"].get("conditions")))
    for number in range(20):
        scenario.api.patch("ReplicaSet", replicas, {"metadata": {"labels": {"try": str(number)}}})
        time.sleep(0.2)

    scenario.sign("Abort")
    scenario.wait_phase("Aborted", timeout=60)
    assert uids(scenario.api.list("Pod", WORKER)) - uids([pod])


def test_deleting_a_cutover_in_any_phase_leaves_no_finalizer_and_starts_no_old_worker(scenario):
    scenario.seed(jobs=1, live=3)
    (pod,) = steps.start_old(scenario, stubborn=True, env=steps.IDLE)

    def create(*, signed=True):
        scenario.api.create(steps.small_cutover(scenario, overlay=steps.UNSCHEDULED))
        if signed:
            steps.pass_first_preflight(scenario)
            scenario.approve()

    def delete_in(phase):
        scenario.wait_phase(phase)
        scenario.api.delete("DeletionCutover", "artifacts")
        scenario.wait_gone("DeletionCutover")
        wait_until_nothing_is_held(scenario)
        scenario.wait_gone("Job")

    create(signed=False)
    delete_in("AwaitingApproval")
    evidence.assert_unchanged(scenario, [pod])

    create()
    scenario.api.wait_all("Pod", evidence.held_pods)
    delete_in("Preparing")
    evidence.assert_still_working(scenario, [pod])

    steps.begin(scenario)
    scenario.wait_blocker("PodStillRunning")
    evidence.wait_signalled(scenario, pod)
    delete_in("Quiescing")

    # The successor finds a pod that is already deleted, and still must see it stop.
    steps.begin(scenario)
    steps.wait_blocked(scenario, "PodStillRunning", name_of(pod))
    with steps.long_transaction(scenario):
        steps.kill(scenario, pod)
        delete_in("Migrating")
    evidence.assert_not_migrated(scenario)

    create()
    steps.schedule(scenario, "preflight")
    delete_in("Starting")
    scenario.wait_gone("Pod")
    assert list(evidence.heartbeats(scenario)) == [name_of(pod)]
    assert scenario.api.get("Deployment", "worker")["spec"]["replicas"] == 0
