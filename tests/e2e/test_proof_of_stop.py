"""The gate waits for proof that each old process has ended, and for nothing else."""

from contextlib import suppress

import psycopg
import pytest

from cutover_operator.names import STORAGE_ROOT
from fence_db import scripts
from hack.cluster.api import is_ready
from hack.cluster.shell import CommandFailed, wait_for
from tests.e2e import evidence, steps
from tests.e2e.evidence import NEW_WORKERS, VERSION_0104, name_of, uids
from tests.support import seed

WORKER = {"app": "worker"}


def test_c01_c08_c16_a_pod_that_ignores_sigterm_is_waited_for_and_its_leases_fenced(scenario):
    in_doubt = scenario.seed("acme", jobs=2, live=3)
    stall = {"OLD_WORKER_STALL_UNTIL": f"{STORAGE_ROOT}/never"}
    (pod,) = steps.start_old(scenario, stubborn=True, env=stall)
    leased = "select id, lease_owner from artifact_deletion_jobs where status = 'leased'"
    leases = wait_for(lambda: scenario.sql(leased), "the old worker's leases")
    others = scenario.seed("globex", jobs=10)

    steps.begin(scenario)
    steps.wait_blocked(scenario, "PodStillRunning", name_of(pod))
    scenario.wait(
        "Deployment",
        lambda found: not found["spec"]["replicas"] and not found["status"].get("replicas"),
        "worker",
    )
    # A change that the operator must answer shows that it has looked since the counts fell.
    assert steps.edit(scenario, newWorkers={"replicas": 2})["phase"] == "Quiescing"
    steps.edit(scenario, newWorkers={"replicas": 1})
    with pytest.raises(psycopg.Error, match="only the deletion cutover applies 0104"):
        run_the_applications_0104(scenario)
    evidence.wait_alive(scenario, [pod])
    evidence.assert_not_migrated(scenario)

    steps.kill(scenario, pod)
    scenario.wait_phase("Active")
    evidence.assert_in_order(scenario, [pod])
    evidence.wait_erased(others)
    assert all(file.exists() for file in in_doubt)
    assert_quarantined(scenario, leases, "acme")


def assert_quarantined(scenario, leases, tenant):
    wait_for(lambda: set(evidence.unresolved_fences(scenario)) == set(leases), "only those fences")
    causes = scenario.sql("select cause from deletion_cutover.quarantines")
    assert causes == [("cutover",)] * len(leases)
    (worker,) = scenario.wait_pods(NEW_WORKERS, 1)
    for metrics in evidence.scrape(scenario.api, worker), evidence.scrape_operator(scenario):
        assert metrics["unlink_fences_unresolved"] == len(leases)
        # The alert on the oldest fence reads this gauge.
        assert metrics["unlink_fence_oldest_age_seconds"] > 0
    with psycopg.connect(scenario.url) as connection, pytest.raises(psycopg.Error) as refusal:
        seed.add_hold(connection, tenant)
    assert refusal.value.sqlstate == "B4401"


def run_the_applications_0104(scenario):
    """As its runner does: the file and its ledger row in one transaction."""
    with psycopg.connect(scenario.owner_url) as connection:
        connection.execute(scripts.application(*scripts.PARTS_OF_0104))
        connection.execute("insert into cloud_schema_migrations values (%s)", [VERSION_0104])


def test_c02_every_uid_is_proven_stopped_or_blocks(scenario):
    pods = forced, relabelled, replaced, vanished = steps.start_old(
        scenario, replicas=4, stubborn=True
    )
    steps.begin(scenario, overlay=steps.UNSCHEDULED)
    scenario.api.wait_all("Pod", lambda found: len(evidence.held_pods(found)) == 4, labels=WORKER)

    scenario.api.delete("Pod", name_of(forced), grace=0)
    scenario.api.patch("Pod", name_of(relabelled), {"metadata": {"labels": {"app": "debugging"}}})
    scenario.api.delete("Pod", name_of(replaced))
    # Someone tidies a terminating pod away, finalizer and all, before its kubelet has reported.
    scenario.api.delete("Pod", name_of(vanished))
    scenario.api.patch("Pod", name_of(vanished), {"metadata": {"finalizers": None}})
    scenario.api.delete("Pod", name_of(vanished), grace=0)
    replacements = scenario.wait_pods(WORKER, 4)
    assert not uids(replacements) & uids(pods)
    evidence.wait_alive(scenario, replacements)
    steps.finish_preparing(scenario)

    blocker = steps.wait_blocked(scenario, "PodVanished", name_of(vanished))
    wait_until_dead(scenario, vanished)
    steps.follow(scenario, blocker, "--reason", "Gone from its node", "--yes", user="responder")

    for pod in *replacements, replaced, relabelled:
        steps.wait_blocked(scenario, "PodStillRunning", name_of(pod))
    for pod in *replacements, replaced:
        scenario.wait("Pod", lambda found: not is_ready(found), name_of(pod))
        steps.kill(scenario, pod)
    wait_until_dead(scenario, forced)
    # No selector finds this one any more.
    status = scenario.wait_status(
        lambda status: (
            [each["object"] for each in status["blockers"]] == [f"Pod/{name_of(relabelled)}"]
        )
    )["status"]
    assert status["phase"] == "Quiescing"
    evidence.assert_not_migrated(scenario)
    steps.kill(scenario, relabelled)

    status = scenario.wait_phase("Active")["status"]
    expected = dict.fromkeys(uids(pods + replacements), "ContainersTerminated")
    assert expected | {vanished["metadata"]["uid"]: "SignedOff"} == steps.proofs(status)
    evidence.assert_in_order(scenario, pods + replacements)


def test_c30_c31_whatever_was_once_seen_is_proven_stopped_and_a_proof_covers_nothing_later(
    scenario,
):
    scenario.seed(jobs=1, live=3)
    (forced,) = steps.start_old(scenario, stubborn=True, env=steps.IDLE)
    template = steps.old_template(scenario, "stray", stubborn=True, env=steps.IDLE)
    scenario.api.create(steps.bare_pod("stray", template))
    stray = scenario.wait("Pod", is_ready, "stray")
    evidence.wait_alive(scenario, [stray])
    scenario.api.create(steps.small_cutover(scenario))
    steps.wait_blocked(scenario, "UndeclaredWriter", "Pod/stray")
    scenario.sign("Release")

    for pod in forced, stray:
        scenario.api.delete("Pod", name_of(pod), grace=0)
    scenario.sign("Security")
    blockers = [steps.wait_blocked(scenario, "PodVanished", name_of(p)) for p in (forced, stray)]
    steps.wait_checked(scenario)
    assert scenario.status()["phase"] == "AwaitingApproval"
    (replacement,) = scenario.wait_pods(WORKER, 1)
    evidence.wait_alive(scenario, [replacement])
    for pod in forced, stray:
        wait_until_dead(scenario, pod)
        subject = {"podName": name_of(pod), "podUid": pod["metadata"]["uid"]}
        signed = scenario.sign("PodStopped", **subject)
    assert all("pod-stopped" in blocker["command"] for blocker in blockers)
    steps.wait_blocked(scenario, "PodStillRunning", name_of(replacement))

    # A standby cluster's pod of the same name takes a lease.
    later = "select now() > %s::timestamptz + interval '3 s'"
    wait_for(lambda: scenario.sql(later, [signed["metadata"]["creationTimestamp"]])[0][0], "time")
    claim = "select from boardreadyops_claim_artifact_deletions('stray-1', now(), now() + '120 s')"
    assert scenario.sql(claim)
    steps.kill(scenario, replacement)
    blocker = steps.wait_blocked(scenario, "ActiveAfterStop", "stray-1")
    scenario.wait_phase("Verifying")
    evidence.assert_not_migrated(scenario)
    steps.follow(scenario, blocker, "--reason", "The standby is off", "--yes", user="responder")
    scenario.wait_phase("Active")
    evidence.assert_in_order(scenario, [forced, stray, replacement])


def wait_until_dead(scenario, pod):
    """The kubelet of 1.34 soon kills a force-deleted pod, but 1.30's waits out its grace period."""
    with suppress(CommandFailed):
        scenario.cluster.signal_pod(pod, "SIGKILL")
    wait_for(lambda: not runs(scenario, pod), "the process to end")


def runs(scenario, pod):
    """What a person checks on the node before signing for a pod."""
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    tasks = ["ctr", "--namespace=k8s.io", "tasks", "list"]
    lines = scenario.cluster.node_exec(pod["spec"]["nodeName"], *tasks).stdout.splitlines()
    return any(container in line and "RUNNING" in line for line in lines)


@pytest.mark.disruptive
def test_c03_a_lost_node_blocks_until_a_person_signs(scenario):
    cluster, node = scenario.cluster, scenario.cluster.worker
    (pod,) = steps.start_old(scenario, node=node)
    steps.begin(scenario, overlay=steps.UNSCHEDULED)
    scenario.api.wait_all("Pod", evidence.held_pods, labels=WORKER)

    cluster.node_exec(node, "systemctl", "stop", "kubelet")
    cluster.api.delete("Node", node)
    steps.finish_preparing(scenario)
    # The control plane now calls the pod failed, and force-deletes it. It runs on all the same.
    scenario.wait("Pod", lambda found: found["status"]["phase"] == "Failed", name_of(pod))
    steps.edit(scenario, newWorkers={"replicas": 2})
    blocker = steps.wait_blocked(scenario, "NodeLost", node)
    assert blocker["object"] == f"Pod/{name_of(pod)}"
    evidence.wait_erased(scenario.seed(jobs=1))
    evidence.assert_not_migrated(scenario)

    wait_until_dead(scenario, pod)
    steps.follow(scenario, blocker, "--reason", "Killed on its node", "--yes", user="responder")
    status = scenario.wait_phase("Active")["status"]
    assert steps.proofs(status)[pod["metadata"]["uid"]] == "SignedOff"
    evidence.assert_in_order(scenario, [pod])
