"""What really happened, from sources that the operator does not write."""

import json
from datetime import datetime

from prometheus_client.parser import text_string_to_metric_families

from cutover_operator import names
from hack.cluster.api import is_ready
from hack.cluster.shell import wait_for

VERSION_0104 = "0104_durable_artifact_unlink_fences"
NEW_WORKERS = names.pod_labels("artifacts", "worker")
HEARTBEATS = "heartbeats"


def name_of(body):
    return body["metadata"]["name"]


def uids(bodies):
    return {body["metadata"]["uid"] for body in bodies}


def heartbeats(scenario):
    """For each old process that ever ran, by its pod's name: when it was last alive."""
    last = {}
    for file in (scenario.volume / HEARTBEATS).glob("*.alive"):
        if times := file.read_text().split():
            last[file.stem.rpartition("-")[0]] = float(times[-1])
    return last


def wait_alive(scenario, pods):
    """Returns once each pod's process has shown, after this call began, that it runs."""
    before = heartbeats(scenario)

    def all_beat():
        now = heartbeats(scenario)
        return all(now.get(name_of(pod), 0) > before.get(name_of(pod), 0) for pod in pods)

    wait_for(all_beat, "old workers' heartbeats", interval=0.1)


def wait_signalled(scenario, pod):
    """Returns once the kubelet has told the pod to stop. Until then it would restart it."""
    folder, pattern = scenario.volume / HEARTBEATS, f"{name_of(pod)}-*.signalled"
    wait_for(lambda: any(folder.glob(pattern)), "the old worker's SIGTERM", interval=0.1)


def gate_commit(scenario):
    """PostgreSQL's own record of when 0104 committed, or None."""
    query = "select pg_xact_commit_timestamp(xmin) from cloud_schema_migrations where version = %s"
    rows = scenario.sql(query, [VERSION_0104])
    return rows[0][0].timestamp() if rows else None


def container_creation(scenario, pod):
    """The runtime's record, which is finer than the API's whole seconds."""
    (container,) = pod["status"]["containerStatuses"]
    assert container["restartCount"] == 0
    identifier = container["containerID"].removeprefix("containerd://")
    info = ["ctr", "--namespace=k8s.io", "containers", "info", identifier]
    record = json.loads(scenario.cluster.node_exec(pod["spec"]["nodeName"], *info).stdout)
    return datetime.fromisoformat(record["CreatedAt"]).timestamp()


def assert_in_order(scenario, old_pods, handed_back=()):
    """The last old process ended, then 0104 committed, then the first new process began."""
    last_alive = heartbeats(scenario)
    for pod in handed_back:
        last_alive.pop(name_of(pod), None)
        assert gate_commit(scenario) < container_creation(scenario, pod)
    assert {name_of(pod) for pod in old_pods} <= set(last_alive)
    new_pods = scenario.api.list("Pod", NEW_WORKERS)
    first_start = min(container_creation(scenario, pod) for pod in new_pods)
    assert max(last_alive.values()) < gate_commit(scenario) < first_start


def assert_not_migrated(scenario):
    assert gate_commit(scenario) is None
    assert scenario.sql("select to_regclass('public.artifact_unlink_fences')") == [(None,)]
    assert not scenario.api.list("Deployment", NEW_WORKERS)


def assert_still_working(scenario, old_pods):
    """No old worker was stopped, or is about to be."""
    labels = old_pods[0]["metadata"]["labels"]
    assert uids(filter(is_ready, scenario.api.list("Pod", labels))) == uids(old_pods)
    assert not scenario.api.list("LimitRange")
    wait_alive(scenario, old_pods)
    assert_not_migrated(scenario)


def assert_unchanged(scenario, old_pods):
    assert_still_working(scenario, old_pods)
    assert scenario.sql("select to_regnamespace('deletion_cutover')") == [(None,)]
    scenario.wait_gone("Job")
    assert not held_pods(scenario.api.list("Pod"))


def held_pods(pods):
    return [
        pod
        for pod in pods
        if any(name.startswith(names.GROUP) for name in pod["metadata"].get("finalizers", []))
    ]


def wait_erased(files):
    assert files
    wait_for(lambda: not any(file.exists() for file in files), "the files to be erased")


def unresolved_fences(scenario):
    return scenario.sql(
        "select deletion_job_id, worker_id from artifact_unlink_fences where settled_at is null"
    )


def scrape(api, pod, port=names.WORKER_PORT):
    """The sum of each metric's samples."""
    totals = {}
    for family in text_string_to_metric_families(api.proxy(pod, port, "metrics")):
        for sample in family.samples:
            totals[sample.name] = totals.get(sample.name, 0) + sample.value
    return totals


def scrape_operator(scenario):
    return scrape(scenario.operator.api, scenario.operator.wait_ready(), 8080)
