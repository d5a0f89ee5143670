from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutover_operator.cluster.pods import read_pod
from cutover_operator.cluster.workloads import parse_selector, read_workload
from cutover_operator.decision.matching import selects
from cutover_operator.resources.spec import WorkloadRef
from cutover_operator.resources.status import Proof
from tests.unit.operator.builders import START, pod_body, pod_status, terminated

RUNNING = {"running": {}}
SIDECAR = {"initContainerStatuses": [{"name": "sidecar", "state": RUNNING}]}
COLLECTED = {"type": "DisruptionTarget", "reason": "DeletionByPodGC"}


def initialising(state, *conditions):
    status = pod_status("Failed", {"waiting": {"reason": "PodInitializing"}}, "ContainersNotReady")
    status["conditions"] += [{"type": "PodReadyToStartContainers", "status": "False"}, *conditions]
    return status | {"initContainerStatuses": [{"name": "init", "state": state}]}


@pytest.mark.parametrize(
    ("status", "proof"),
    [
        pytest.param(pod_status("Running", RUNNING), None, id="running"),
        pytest.param(pod_status("Running", terminated()), None, id="about to restart"),
        pytest.param(pod_status("Failed", RUNNING), None, id="failed by the collector"),
        pytest.param(pod_status("Failed", terminated()), None, id="collected after a crash"),
        pytest.param({"phase": "Failed"}, None, id="collected before any report"),
        pytest.param({"phase": "Failed", "reason": "NodeLost"}, None, id="node lost"),
        pytest.param(pod_status("Failed", terminated(), "PodFailed") | SIDECAR, None, id="sidecar"),
        pytest.param(
            pod_status("Failed", terminated(), "PodFailed"), Proof.TERMINATED, id="killed"
        ),
        pytest.param(
            pod_status("Succeeded", terminated(), "PodCompleted"), Proof.TERMINATED, id="exited"
        ),
        pytest.param({"phase": "Failed", "reason": "Evicted"}, Proof.TERMINATED, id="turned away"),
        pytest.param(initialising(terminated()), Proof.TERMINATED, id="c38 ended in init"),
        pytest.param(initialising(terminated(), COLLECTED), None, id="collected in init"),
        pytest.param(initialising({"waiting": {}}), None, id="failed before its sandbox came"),
    ],
)
def test_only_the_kubelets_last_word_is_proof(status, proof):
    body = pod_body("worker") | {"status": status}
    body["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"

    assert read_pod(body).proof == proof


def test_a_pod_without_a_node_is_proven_once_it_is_deleted():
    body = pod_body("worker", node=None)
    assert read_pod(body).proof is None

    body["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    assert read_pod(body).proof == Proof.NEVER_SCHEDULED


def test_a_pod_is_not_lost_while_its_first_grace_period_runs():
    body = pod_body("worker")
    body["spec"]["terminationGracePeriodSeconds"] = 3600
    body["metadata"] |= {"deletionTimestamp": START.isoformat(), "deletionGracePeriodSeconds": 1}

    assert not read_pod(body).is_lost(START + timedelta(minutes=59))
    assert read_pod(body).is_lost(START + timedelta(minutes=61))

    body["status"]["conditions"] = [
        {"type": "ContainersReady", "status": "True"},
        {"type": "Ready", "status": "False"},
    ]
    assert read_pod(body).is_lost(START)


def test_a_read_only_mount_or_volume_is_no_writer():
    by_mount, by_volume, by_debugger = (pod_body("web") for _ in range(3))
    by_volume["spec"]["volumes"][0]["persistentVolumeClaim"]["readOnly"] = True
    for body in (by_mount, by_debugger):
        body["spec"]["containers"][0]["volumeMounts"][0]["readOnly"] = True
    by_debugger["spec"]["ephemeralContainers"] = [{"volumeMounts": [{"name": "data"}]}]

    writes = [read_pod(body).writes("artifacts") for body in (by_mount, by_volume, by_debugger)]

    assert writes == [False, False, True]


def test_a_pod_is_known_by_the_worker_id_that_its_env_gives_it():
    body = pod_body("worker-0")
    body["spec"]["containers"][0]["env"] = [
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "BOARDREADYOPS_WORKER_ID", "value": "eu:$(POD)"},
    ]
    body["spec"]["hostNetwork"] = True

    assert read_pod(body).worker_names == ("eu:worker-0", "node-a")


@pytest.mark.parametrize(
    ("log", "trouble"),
    [
        ('{"ok":false,"problems":[{"reason":"Unwritable","message":"no"}]}\n', "Unwritable: no"),
        ("Traceback: postgresql://app:secret@db", "container main exited with 1 (Error)"),
    ],
)
def test_only_a_preflight_report_is_quoted_from_a_log(log, trouble):
    body = pod_body("preflight")
    body["metadata"]["labels"]["deletioncutover.io/role"] = "preflight"
    end = {"terminated": {"exitCode": 1, "reason": "Error", "message": log}}

    assert read_pod(body | {"status": pod_status("Failed", end)}).trouble == trouble


WORDS = st.sampled_from(["a", "in", "b.c/d", "x-1"])
TERMS = st.tuples(WORDS, st.sampled_from(["=", "==", "!=", "in", "notin", "", "!"]), WORDS, WORDS)


@settings(derandomize=True, deadline=None)
@given(st.lists(TERMS, min_size=1, max_size=3), st.dictionaries(WORDS, WORDS))
def test_a_scale_selector_means_what_kubernetes_says(terms, labels):
    texts, holds = [], []
    for key, operator, *values in terms:
        values = [value.replace("/", ".") for value in values]
        text, held = {
            "": (key, key in labels),
            "!": (f"!{key}", key not in labels),
            "=": (f"{key}={values[0]}", labels.get(key) == values[0]),
            "==": (f"{key}=={values[0]}", labels.get(key) == values[0]),
            "!=": (f"{key}!={values[0]}", labels.get(key) != values[0]),
            "in": (f"{key} in ({','.join(values)})", labels.get(key) in values),
            "notin": (f"{key} notin ({', '.join(values)})", labels.get(key) not in values),
        }[operator]
        texts.append(text)
        holds.append(held)

    assert selects(parse_selector(",".join(texts)), labels) == all(holds)


@pytest.mark.parametrize("text", ["", "a>1", "a=b,", "a in (b"])
def test_a_selector_that_is_not_understood_selects_nothing(text):
    assert parse_selector(text) == []


@pytest.mark.parametrize(("policy", "loses"), [("Delete", True), ("Retain", False)])
def test_a_stateful_set_that_deletes_its_claims_when_scaled_is_noticed(policy, loses):
    retention = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}
    body = {
        "metadata": {"resourceVersion": "1"},
        "spec": {"volumeClaimTemplates": [{}]} | retention,
    }

    workload = read_workload(WorkloadRef(kind="StatefulSet", name="worker"), body)

    assert workload.loses_claims == loses


def test_autoscalers_and_gitops_tools_are_found():
    metadata = {
        "resourceVersion": "1",
        "labels": {"kustomize.toolkit.fluxcd.io/name": "apps"},
        "annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:app/worker"},
        "managedFields": [
            {"manager": "keda", "time": "1", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
            {"manager": "kubectl", "time": "2", "fieldsV1": {"f:spec": {"f:template": {}}}},
        ],
    }
    autoscalers = [
        {"kind": "ScaledObject", "metadata": {"name": name}, "spec": {"scaleTargetRef": target}}
        for name, target in [("ours", {"name": "worker"}), ("other", {"name": "web"})]
    ]
    body = {"metadata": metadata, "spec": {"replicas": 3}}

    workload = read_workload(WorkloadRef(kind="Deployment", name="worker"), body, None, autoscalers)

    assert [m.name for m in workload.managers] == ["ScaledObject/ours", "Argo CD/shop", "Flux/apps"]
    assert workload.scaled_by == "keda"


def test_c32_a_job_is_known_by_what_lasts_when_it_is_applied_again():
    labels = {"app": "purge", "controller-uid": "1", "batch.kubernetes.io/job-name": "purge"}
    spec = {
        "selector": {"matchLabels": {"controller-uid": "1"}},
        "template": {"metadata": {"labels": labels}},
    }
    body = {"metadata": {"resourceVersion": "1"}, "spec": spec}

    (requirement,) = read_workload(WorkloadRef(kind="Job", name="purge"), body).selector

    assert (requirement.key, requirement.values) == ("app", ["purge"])
