"""The time from the first old pod's deletion until all its successors are ready."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from cutover_operator import names
from cutover_operator.cluster import templates
from cutover_operator.resources.cutover import DeletionCutover
from hack.cluster.api import condition, is_ready
from tests.support.scenario import manifests

REPLICAS = 2
IDLE = {"ARTIFACT_STORAGE_ROOT": ""}
MIGRATE = ["fence-db", "migrate", "--old-workers-stopped"]


class Window(NamedTuple):
    """Seconds, as one watch on the pods saw them."""

    stopping: float
    between: float
    starting: float
    total: float


def cutover(scenario, name):
    """The operator's own run. Approval and preflight come before the window opens."""
    scenario.start_old_workers(name=name, replicas=REPLICAS)
    scenario.api.create(_cutover(scenario, name))
    window = _timed(scenario, name, lambda: scenario.approve(name))
    scenario.wait_phase("Active", name)
    return window


def recreate(scenario, name):
    """Kubernetes alone. The database is migrated beforehand, or the new pods would not be ready."""
    scenario.run(*MIGRATE, env={"DATABASE_URL": scenario.owner_url})
    old = scenario.old_deployment(name, REPLICAS)
    old["spec"]["strategy"] = {"type": "Recreate"}
    scenario.start_old_workers(old)
    template = templates.pod_template(_model(scenario, name))
    template["metadata"]["labels"] |= old["spec"]["selector"]["matchLabels"]
    change = [{"op": "replace", "path": "/spec/template", "value": template}]
    return _timed(scenario, name, lambda: scenario.api.patch("Deployment", name, change))


def usual(scenario, name):
    """Scale to zero, wait, run a migration Job, start. No step sleeps or waits for a person."""
    scenario.start_old_workers(name=name, replicas=REPLICAS)
    model = _model(scenario, name)
    migration = {"template": templates.one_off_template(model, "toolbox", MIGRATE)}
    workers = manifests.deployment(f"{name}-new", REPLICAS, templates.pod_template(model))

    def by_hand():
        scenario.api.patch("Deployment", name, {"spec": {"replicas": 0}}, "scale")
        scenario.wait_gone("Pod", labels={"app": name})
        scenario.api.create(manifests.manifest("batch/v1", "Job", name, spec=migration))
        scenario.wait("Job", lambda job: condition(job, "Complete"), name)
        scenario.api.create(workers)

    return _timed(scenario, name, by_hand)


def handback(scenario, name):
    """How long the old process's other work is down."""
    scenario.start_old_workers(name=name, replicas=REPLICAS)
    body = _cutover(scenario, name)
    body["spec"]["oldWorkers"]["workloads"][0]["allowWithEnv"] = IDLE
    scenario.api.create(body)
    window = _timed(scenario, name, lambda: scenario.approve(name), {"app": name})
    scenario.wait_phase("Active", name)
    return window


def restart(scenario, name):
    """The same for Kubernetes alone, which only changes the variable."""
    old = scenario.old_deployment(name, REPLICAS)
    old["spec"]["strategy"] = {"type": "Recreate"}
    scenario.start_old_workers(old)
    change = {"spec": {"template": scenario.old_pod_template(name, IDLE)}}
    drive = partial(scenario.api.patch, "Deployment", name, change)
    return _timed(scenario, name, drive, {"app": name})


def _cutover(scenario, name):
    old = {"workloads": [{"kind": "Deployment", "name": name}]}
    return scenario.cutover(name, oldWorkers=old, newWorkers={"replicas": REPLICAS})


def _model(scenario, name):
    body = _cutover(scenario, name)
    body["metadata"] |= {"namespace": scenario.namespace, "uid": "none"}
    return DeletionCutover.model_validate(body)


def _timed(scenario, name, drive, successors=None):
    states = scenario.api.states("Pod")
    old = {pod["metadata"]["uid"] for pod in next(states)}
    assert len(old) == REPLICAS
    with ThreadPoolExecutor(1) as pool:
        window = pool.submit(_follow, states, old, successors or names.pod_labels(name, "worker"))
        drive()
        return window.result()


def _follow(states, old_uids, new_labels):
    first_seen = {}
    for pods in states:
        old = [pod for pod in pods if pod["metadata"]["uid"] in old_uids]
        new = [pod for pod in pods if new_labels.items() <= pod["metadata"]["labels"].items()]
        new = [pod for pod in new if pod not in old]
        reached = {
            "deleted": any("deletionTimestamp" in pod["metadata"] for pod in old),
            "stopped": all(map(_has_ended, old)),
            "created": bool(new),
            "ready": sum(map(is_ready, new)) == REPLICAS,
        }
        first_seen = {mark: time.monotonic() for mark in reached if reached[mark]} | first_seen
        if reached["ready"]:
            deleted, stopped, created, ready = (first_seen[mark] for mark in reached)
            return Window(stopped - deleted, created - stopped, ready - created, ready - deleted)
    raise TimeoutError("the new workers did not become ready")


def _has_ended(pod):
    return all("terminated" in each["state"] for each in pod["status"]["containerStatuses"])
