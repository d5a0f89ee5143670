"""Everything that could delete is found: each kind of workload, strangers, and what returns."""

import copy
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from hack.cluster.api import ApiError, condition, is_ready
from hack.cluster.shell import wait_for
from tests.e2e import evidence, steps
from tests.e2e.evidence import name_of, uids
from tests.support import old_worker
from tests.support.scenario.manifests import deployment, manifest

POOL = {"group": "tests.example.com", "kind": "WorkerPool", "resource": "workerpools"}
POOL_VERSION = f"{POOL['group']}/v1"
LEASED = "select from artifact_deletion_jobs where status = 'leased'"


def test_c04_c06_every_kind_of_workload_is_stopped_and_dead_pods_do_not_block(stage):
    with stage.scenario("kinds", values={"extraWorkloadKinds": [POOL]}) as scenario:
        running = {
            "StatefulSet/stateful": start_stateful_set(scenario),
            "DaemonSet/daemon": start_daemon_set(scenario),
            "CronJob/nightly": start_cron_job(scenario),
            "Pod/bare": start_bare_pod(scenario),
            "WorkerPool/pool": start_pool(scenario),
        }
        evicted, rejected, unscheduled = leave_dead_pods(scenario)
        pods = [scenario.wait("Pod", is_ready, labels=labels) for labels in running.values()]
        evidence.wait_alive(scenario, pods)

        refs = [dict(zip(("kind", "name"), ref.split("/"), strict=True)) for ref in running]
        refs[-1]["apiVersion"] = POOL_VERSION
        refs.append({"kind": "Deployment", "name": "dead"})
        cutover = steps.small_cutover(scenario, oldWorkers={"workloads": refs})
        status = scenario.activate(cutover)["status"]

        evidence.assert_in_order(scenario, [*pods, evicted])
        found = {pod["uid"]: (pod["workload"], pod["proof"]) for pod in status["pods"]}
        for ref, pod in zip(running, pods, strict=True):
            assert found[pod["metadata"]["uid"]] == (ref, "ContainersTerminated")
        assert found[unscheduled["metadata"]["uid"]] == ("Deployment/dead", "NeverScheduled")
        assert uids([evicted, rejected]) <= set(found)

        assert scenario.api.get("StatefulSet", "stateful")["spec"]["replicas"] == 0
        assert scenario.api.get("WorkerPool", "pool")["spec"].get("replicas", 0) == 0
        assert scenario.api.get("CronJob", "nightly")["spec"]["suspend"]
        scenario.wait("DaemonSet", lambda set_: not set_["status"]["desiredNumberScheduled"])
        for labels in running.values():
            scenario.wait_gone("Pod", labels=labels)


def start_stateful_set(scenario):
    spec = deployment("stateful", 1, steps.old_template(scenario, "stateful"))["spec"]
    scenario.api.create(manifest("apps/v1", "StatefulSet", "stateful", spec=spec))
    return {"app": "stateful"}


def start_daemon_set(scenario):
    template = steps.old_template(scenario, "daemon", node=scenario.cluster.worker)
    spec = {"selector": {"matchLabels": {"app": "daemon"}}, "template": template}
    scenario.api.create(manifest("apps/v1", "DaemonSet", "daemon", spec=spec))
    return {"app": "daemon"}


def start_cron_job(scenario):
    template = steps.old_template(scenario, "nightly")
    template["spec"]["restartPolicy"] = "OnFailure"
    spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}}
    scenario.api.create(manifest("batch/v1", "CronJob", "nightly", spec=spec))
    # The controller makes up for a missed run at once, which spares the wait for the clock.
    missed = {"lastScheduleTime": f"{datetime.now(UTC) - timedelta(days=2):%FT%TZ}"}
    scenario.api.patch("CronJob", "nightly", {"status": missed}, "status")
    return {"app": "nightly"}


def start_bare_pod(scenario):
    scenario.api.create(steps.bare_pod("bare", steps.old_template(scenario, "bare")))
    return {"app": "bare"}


def start_pool(scenario):
    """A custom kind that offers only a scale subresource. The test plays its controller."""
    scale = {
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector",
    }
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
        "subresources": {"scale": scale},
    }
    spec = {
        "group": POOL["group"],
        "scope": "Namespaced",
        "names": {"kind": POOL["kind"], "plural": POOL["resource"]},
        "versions": [version],
    }
    kind, name = "CustomResourceDefinition", f"{POOL['resource']}.{POOL['group']}"
    scenario.api.apply(manifest("apiextensions.k8s.io/v1", kind, name, spec=spec))
    scenario.wait(kind, lambda definition: condition(definition, "Established"), name)

    template = steps.old_template(scenario, "pool")
    spec, status = {"replicas": 1, "template": template}, {"replicas": 1, "selector": "app=pool"}
    scenario.api.create(manifest(POOL_VERSION, POOL["kind"], "pool", spec=spec, status=status))
    scenario.api.create(steps.bare_pod("pool-0", template))
    return {"app": "pool"}


def leave_dead_pods(scenario):
    """Under one selector: a pod that its kubelet ended, one it turned away, one with no node."""
    template = steps.old_template(scenario, "dead")
    homeless = copy.deepcopy(template)
    homeless["spec"]["nodeSelector"] = {"no-node-has": "this"}
    scenario.api.create(deployment("dead", 1, homeless))
    unscheduled = scenario.wait("Pod", bool, labels={"app": "dead"})

    rejected = steps.bare_pod("dead-rejected", homeless)
    rejected["spec"] = homeless["spec"] | {"nodeName": scenario.cluster.worker}
    scenario.api.create(rejected)
    evidence.wait_alive(scenario, [scenario.api.create(steps.bare_pod("dead-evicted", template))])
    # This cluster keeps no disk statistics to evict by. A deadline ends a pod the same way.
    scenario.api.patch("Pod", "dead-evicted", {"spec": {"activeDeadlineSeconds": 1}})
    failed = [
        scenario.wait("Pod", lambda pod: pod["status"]["phase"] == "Failed", name)
        for name in ("dead-evicted", "dead-rejected")
    ]
    return *failed, unscheduled


def test_c07_undeclared_writers_and_hosts_block_and_are_named(scenario, tmp_path):
    (pod,) = steps.start_old(scenario, stubborn=True, env=steps.IDLE)
    # Pods that have yet to start count too.
    for name, read_only in ("web", False), ("reader", True):
        template = scenario.old_pod_template(name)
        template["spec"] |= steps.UNSCHEDULED["spec"]
        template["spec"]["containers"][0]["volumeMounts"][0]["readOnly"] = read_only
        scenario.api.create(deployment(name, 1, template))
    web = scenario.wait("Pod", bool, labels={"app": "web"})
    scenario.wait("Pod", bool, labels={"app": "reader"})

    with host_worker(scenario, "busy-vm-7"):
        evidence.wait_erased(scenario.seed(jobs=2))
    with host_worker(scenario, "stuck-vm-9", OLD_WORKER_STALL_UNTIL=tmp_path / "never"):
        scenario.seed("globex", jobs=1, live=3)
        wait_for(lambda: scenario.sql(LEASED), "the host's lease")
        steps.begin(scenario)
        steps.wait_blocked(scenario, "UndeclaredWriter", f"Pod/{name_of(web)}")
        steps.wait_blocked(scenario, "UndeclaredWorker", "Host/busy-vm")
        stuck = steps.wait_blocked(scenario, "UndeclaredWorker", "Host/stuck-vm")
        steps.wait_checked(scenario)
        status = scenario.wait_status(lambda status: len(status["signoffs"]) == 2)["status"]
        assert len(status["blockers"]) == 3
        evidence.assert_unchanged(scenario, [pod])

    steps.edit(
        scenario,
        storage={"otherWriters": [{"kind": "Deployment", "name": "web"}]},
        oldWorkers={"externalHosts": ["busy-vm"]},
    )
    scenario.approve()
    declared = steps.wait_blocked(scenario, "SignoffMissing", "Host/busy-vm")
    steps.follow(scenario, stuck, "--reason", "Powered off", "--yes", user="responder")
    signoff = scenario.sign("HostStopped", host="busy-vm")
    steps.wait_blocked(scenario, "PodStillRunning", name_of(pod))
    evidence.wait_signalled(scenario, pod)

    # The sign-off was wrong: the host goes on completing jobs.
    with host_worker(scenario, "busy-vm-7"):
        scenario.seed("initech", jobs=600)
        steps.wait_blocked(scenario, "ActiveAfterStop", declared["object"])
        steps.kill(scenario, pod)
        scenario.wait_phase("Verifying")
        evidence.assert_not_migrated(scenario)
    last_job = scenario.sql("select max(completed_at) from artifact_deletion_jobs")[0][0]
    assert last_job > datetime.fromisoformat(signoff["metadata"]["creationTimestamp"])
    scenario.sign("HostStopped", host="busy-vm")
    scenario.wait_phase("Active")
    assert "stuck-vm-9" in {worker for _, worker in evidence.unresolved_fences(scenario)}


@contextmanager
def host_worker(scenario, worker_id, **env):
    """An old worker outside the cluster."""
    env |= {
        "DATABASE_URL": scenario.owner_url,
        "ARTIFACT_STORAGE_ROOT": scenario.volume,
        "BOARDREADYOPS_WORKER_ID": worker_id,
        "BOARDREADYOPS_ARTIFACT_DELETION_POLL_MS": 100,
        "OLD_WORKER_UNLINK_MS": 300,
    }
    command = [sys.executable, old_worker.__file__]
    env = {name: str(value) for name, value in env.items()}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def test_c05_a_manager_that_restores_replicas_starts_no_old_pod(scenario):
    (pod,) = steps.start_old(scenario, stubborn=True)
    path = f"/apis/apps/v1/namespaces/{scenario.namespace}/deployments/worker"

    def restore_replicas():
        query, change = {"fieldManager": "gitops-controller"}, {"spec": {"replicas": 1}}
        scenario.api.request("PATCH", path, query, change, "application/merge-patch+json")

    def was_denied(replica_set):
        conditions = replica_set["status"].get("conditions", [])
        return any("is locked out" in each.get("message", "") for each in conditions)

    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "worker"}
    spec = {"scaleTargetRef": target, "maxReplicas": 3}
    scenario.api.create(manifest("autoscaling/v2", "HorizontalPodAutoscaler", "busy", spec=spec))
    idle, deleting = steps.old_template(scenario, env=steps.IDLE), steps.old_template(scenario)
    workload = {"kind": "Deployment", "name": "worker", "allowWithEnv": steps.IDLE}
    with steps.repeating(restore_replicas, interval=1):
        steps.begin(scenario, oldWorkers={"workloads": [workload]})
        scenario.wait("ReplicaSet", was_denied, labels={"app": "worker"})
        evidence.assert_not_migrated(scenario)
        with pytest.raises(ApiError, match="is locked out"):
            scenario.api.create(steps.bare_pod("too-early", idle), dry_run=True)

        steps.kill(scenario, pod)
        steps.wait_ready(scenario)
    (impact,) = scenario.status()["plan"]["impacts"]
    assert "HorizontalPodAutoscaler/busy" in [each["name"] for each in impact["managers"]]

    # The approved exception: the same workload runs its other loops, with deletion idle.
    (back,) = scenario.wait_pods({"app": "worker"}, 1)
    evidence.wait_alive(scenario, [back])
    evidence.assert_in_order(scenario, [pod], handed_back=[back])

    # A sync takes the variables away again.
    query, change = {"fieldManager": "gitops-controller"}, {"spec": {"template": deleting}}
    scenario.api.request("PATCH", path, query, change, "application/merge-patch+json")
    warning = steps.wait_warning(scenario)
    assert warning["reason"] == "OldWorkerReturning"
    assert "gitops-controller" in warning["message"]
    assert evidence.scrape_operator(scenario)["cutover_old_workers_returning"] == 1
    assert evidence.heartbeats(scenario).keys() == {name_of(pod), name_of(back)}

    steps.follow(scenario, warning, user="release-manager")
    status = scenario.wait_status(lambda status: not status["warnings"])["status"]
    assert not status["blockers"]
    steps.kill(scenario, back)
