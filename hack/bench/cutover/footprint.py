"""What one operator costs in a crowded namespace."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from prometheus_client.parser import text_string_to_metric_families

from hack.bench import measuring
from hack.cluster.api import is_ready
from tests.support import policies

CUTOVERS, OLD_PODS, BYSTANDERS = 20, 50, 2000
# Longer than the period after which a resting operator looks again.
REST_SECONDS = 20
READS = {"GET", "LIST", "WATCH", "CONNECT"}
WRITABLE = {"deletioncutovers", "deployments", "events", "jobs", "limitranges", "pods"}
PATIENCE = 600


def crowd(scenario):
    """Each cutover has its own old workers, database and volume. None is signed yet."""
    names = [f"site-{number}" for number in range(CUTOVERS)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: _add_bystander(scenario, number), range(BYSTANDERS)))
        list(pool.map(scenario.add_volume, names))
    for index, name in enumerate(names):
        scenario.add_database(name)
        old = scenario.old_deployment(name, replicas=len(range(index, OLD_PODS, CUTOVERS)))
        pod = old["spec"]["template"]["spec"]
        pod["volumes"][0]["persistentVolumeClaim"]["claimName"] = name
        pod["containers"][0]["env"][0]["valueFrom"]["secretKeyRef"]["name"] = name
        scenario.api.create(old)
    scenario.api.wait_all(
        "Pod", lambda pods: sum(map(is_ready, pods)) == OLD_PODS, labels="app", timeout=PATIENCE
    )
    for name in names:
        parts = {
            "database": {"secretKeyRef": {"name": name, "key": "DATABASE_URL"}},
            "storage": {"claimName": name},
            "oldWorkers": {"workloads": [{"kind": "Deployment", "name": name}]},
            "newWorkers": {"replicas": 1},
        }
        scenario.api.create(scenario.cutover(name, **parts))
    for name in names:
        scenario.wait_blocker("SignoffMissing", name, timeout=PATIENCE)
    return names


def activate(scenario, names):
    for name in names:
        scenario.approve(name)
    for name in names:
        scenario.wait_phase("Active", name, timeout=PATIENCE)
    scenario.wait_gone("Pod", labels="app")
    scenario.wait_gone("Pod", labels={"deletioncutover.io/role": "preflight"})


def at_rest(scenario):
    """Write requests by resource, as the API server counted them, and the share of a core used."""
    time.sleep(5)
    writes, busy, began = _writes(scenario.api), _cpu_seconds(scenario), time.monotonic()
    time.sleep(REST_SECONDS)
    share = (_cpu_seconds(scenario) - busy) / (time.monotonic() - began)
    return _writes(scenario.api) - writes, share


def peak_mebibytes(scenario):
    return measuring.peak_mebibytes(_process_file(scenario, "status"))


def _add_bystander(scenario, number):
    pod = policies.old_pod(scenario, f"bystander-{number}", labels={"bystander": str(number)})
    pod["spec"]["schedulerName"] = "none"
    pod["spec"]["volumes"] = [{"name": "artifacts", "emptyDir": {}}]
    scenario.api.create(pod)


def _writes(api):
    lines = api.request("GET", "/metrics").data.decode().splitlines()
    requests = "\n".join(line for line in lines if line.startswith("apiserver_request_total"))
    totals = Counter()
    for family in text_string_to_metric_families(requests):
        for sample in family.samples:
            if sample.labels["verb"] not in READS and sample.labels["resource"] in WRITABLE:
                totals[sample.labels["resource"]] += int(sample.value)
    return totals


def _cpu_seconds(scenario):
    return measuring.cpu_seconds(_process_file(scenario, "stat"))


def _process_file(scenario, name):
    (pod,) = scenario.operator.pods()
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0, "the operator restarted"
    target = ["--namespace", scenario.operator.namespace, pod["metadata"]["name"]]
    return scenario.kubectl("exec", *target, "--", "cat", f"/proc/1/{name}").stdout
