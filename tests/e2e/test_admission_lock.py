"""What a lock denies, and who may change it. Every pod here is a dry run."""

import copy
import random
from contextlib import contextmanager

import pytest

from cutover_operator.cluster import dry_runs
from cutover_operator.cluster.lock import STAGE_LABEL, Lock, desired, name_for
from cutover_operator.resources.cutover import DeletionCutover
from hack import manifests
from hack.cluster.shell import wait_for
from tests.support.locks import labelled, rule
from tests.support.policies import (
    as_operator,
    denial,
    install_without_operator,
    old_pod,
    refusal,
    wait_enforced,
)
from tests.support.scenario.manifests import manifest

pytestmark = pytest.mark.xdist_group("lock")

LOCK = name_for("artifacts")
ROOT = "ARTIFACT_STORAGE_ROOT"
WORKER = rule("Deployment/worker", labelled("app", "worker"), env={ROOT: ""})
RETIRED = {"metadata": {"annotations": {"deletioncutover.io/retired": "test over"}}}


@pytest.fixture(scope="module")
def s(stage):
    with stage.scenario("lock", operator=False) as scenario:
        install_without_operator(scenario)
        yield scenario


@contextmanager
def locked(s, *rules, gated=False):
    operator = as_operator(s)
    operator.create(desired("artifacts", "artifacts", rules, gated=gated, existing=None).body())
    cutover = s.cutover()
    cutover["metadata"]["uid"] = "none"
    try:
        probes = dry_runs.lock_probes(DeletionCutover.model_validate(cutover), rules)
        wait_enforced(operator, *probes)
        yield
    finally:
        if s.api.find("LimitRange", LOCK):
            s.api.patch("LimitRange", LOCK, RETIRED)
            s.api.delete("LimitRange", LOCK)
    wait_for(lambda: not denial(s.api, probes[0].body), "the lock to lapse", interval=0.05)


def test_a_lock_denies_exactly_the_pods_that_kubernetes_selects(s):
    """The oracle is the API server's own selector, run over objects with the same labels."""
    rng, keys, values = random.Random(104), ["app", "example.com/tier"], ["a", "a.b", ""]
    label_sets = [
        {key: value for key, value in zip(keys, pair, strict=True) if value is not None}
        for pair in [(first, second) for first in [*values, None] for second in [*values, None]]
    ]
    for index, labels in enumerate(label_sets):
        body = manifest("v1", "ConfigMap", f"pod-{index}")
        body["metadata"]["labels"] = labels | {"sample": "yes"}
        s.api.create(body)
    spelling = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    rules, expected = [], {}
    for first in spelling:
        for second in spelling:
            terms = [
                {"key": key, "operator": op, "values": rng.sample(values, 2) if "In" in op else []}
                for key, op in zip(keys, (first, second), strict=True)
            ]
            rules.append(rule(f"Deployment/{first}-{second}".lower().capitalize(), *terms))
            query = [spelling[t["operator"]].format(t["key"], ",".join(t["values"])) for t in terms]
            selected = s.api.list("ConfigMap", ",".join([*query, "sample"]))
            expected[rules[-1].workload] = {each["metadata"]["name"] for each in selected}

    with locked(s, *rules):
        for index, labels in enumerate(label_sets):
            message = denial(s.api, old_pod(s, labels=labels)) or ""
            denying = {workload for workload in expected if f"{workload} is locked" in message}
            assert denying == {w for w, pods in expected.items() if f"pod-{index}" in pods}, labels


def test_pods_with_no_selector_are_known_by_name(s):
    def scheduled(job):
        return denial(s.api, old_pod(s, labels={"batch.kubernetes.io/job-name": job}))

    with locked(s, rule("Pod/bare"), rule("CronJob/purge.v1"), rule("Job/once")):
        assert "Pod/bare is locked out" in denial(s.api, old_pod(s, "bare", labels={}))
        assert denial(s.api, old_pod(s, "bare-2", labels={})) is None
        assert "CronJob/purge.v1 is locked out" in scheduled("purge.v1-29981234")
        assert "Job/once is locked out" in scheduled("once")
        for other in "purge.v1-logs-29981234", "purge-v1-29981234", "my-purge.v1-29981234":
            assert scheduled(other) is None


def test_a_lock_holds_in_its_own_namespace_only(s):
    pod = old_pod(s)
    with locked(s, WORKER):
        assert denial(s.api, pod)
        assert denial(s.api.within("default"), pod) is None


def test_c33_a_rule_for_writers_spares_a_pod_that_cannot_write_the_volume(s):
    writer, reader, unrelated = (old_pod(s) for _ in range(3))
    reader["spec"]["containers"][0]["volumeMounts"][0]["readOnly"] = True
    unrelated["spec"]["volumes"][0] = {"name": "artifacts", "emptyDir": {}}
    with locked(s, rule("Deployment/worker", labelled("app", "worker"), only_writers=True)):
        assert [bool(denial(s.api, pod)) for pod in (writer, reader, unrelated)] == [
            True,
            False,
            False,
        ]


def test_c29_a_policy_that_cannot_be_evaluated_denies_only_in_watched_namespaces(s):
    rendered = manifests.objects({"watchNamespaces": [s.namespace]})
    policy, binding = (body for body in rendered if "old-workers" in body["metadata"]["name"])
    name = policy["metadata"]["name"] = binding["metadata"]["name"] = f"{s.namespace}-broken"
    policy["spec"]["paramKind"] = {"apiVersion": "tests.example.com/v1", "kind": "Missing"}
    binding["spec"]["policyName"] = name
    pod = old_pod(s)
    try:
        for body in policy, binding:
            s.api.create(body)
        wait_for(lambda: name in (denial(s.api, pod) or ""), "the broken policy to deny")
        for namespace in "kube-system", "default":
            assert denial(s.api.within(namespace), pod) is None
    finally:
        for body in binding, policy:
            s.api.discard(body["kind"], name)
        wait_for(lambda: not denial(s.api, pod), "the broken policy to go")


def test_allow_with_env_waits_for_the_gate(s):
    with locked(s, WORKER):
        assert "locked out" in denial(s.api, old_pod(s, env={ROOT: ""}))


def test_allow_with_env_admits_only_pods_that_cannot_delete(s):
    idle = old_pod(s, env={ROOT: ""})
    worker = idle["spec"]["containers"][0]
    mount = worker["volumeMounts"][0]
    other = worker | {"name": "other", "env": []}
    secret = {"name": ROOT, "valueFrom": {"secretKeyRef": {"name": "app-db", "key": "ROOT"}}}

    def verdict(*containers, **spec):
        return denial(s.api, idle | {"spec": idle["spec"] | {"containers": containers} | spec})

    with locked(s, WORKER, gated=True):
        assert verdict(worker) is None
        assert verdict(worker, other | {"volumeMounts": []}) is None
        assert verdict(worker, other | {"volumeMounts": [mount | {"readOnly": True}]}) is None
        for message in [
            verdict(other),
            verdict(other | {"volumeMounts": []}),
            verdict(worker, other),
            verdict(worker, initContainers=[other]),
            verdict(worker | {"env": [secret]}),
            verdict(worker | {"env": [*worker["env"], {"name": ROOT, "value": "/data"}]}),
            verdict(worker | {"env": [{"name": ROOT + "_OLD", "value": ""}]}),
        ]:
            assert "sets the allowWithEnv variables" in (message or "admitted")


def test_allow_with_env_values_stay_text(s):
    env = {"FLAGS": "a=b, 'c' \"d\"\n.*", "MODE": "off"}
    with locked(s, rule("Deployment/worker", labelled("app", "worker"), env=env), gated=True):
        assert denial(s.api, old_pod(s, env=env)) is None
        assert denial(s.api, old_pod(s, env=env | {"FLAGS": "a=b"}))
        assert denial(s.api, old_pod(s, env={"MODE": "off"}))


def test_even_an_administrator_cannot_edit_or_drop_a_lock_by_accident(s):
    with locked(s, WORKER):
        key = f"old.deletioncutover.io/{WORKER.id}"
        for change in [
            {"labels": {STAGE_LABEL: None}},
            {"labels": {STAGE_LABEL: "gated"}},
            {"annotations": {key: None}},
            {"annotations": {f"env.deletioncutover.io/{WORKER.id}.0": "HOME=/"}},
        ]:
            message = refusal(s.api.patch, "LimitRange", LOCK, {"metadata": change})
            assert "only the operator changes" in (message or "accepted"), change
        assert "would let old workers start" in refusal(s.api.delete, "LimitRange", LOCK)
        s.api.patch("LimitRange", LOCK, {"metadata": {"labels": {"team": "platform"}}})
        as_operator(s).delete("LimitRange", LOCK)


def test_not_even_the_operator_can_undo_a_gated_lock(s):
    operator = as_operator(s)

    def put(lock):
        path = f"/api/v1/namespaces/{s.namespace}/limitranges/{LOCK}"
        return refusal(operator.request, "PUT", path, body=lock)

    with locked(s, WORKER, gated=True):
        lock = s.api.get("LimitRange", LOCK)
        held, emptied = copy.deepcopy(lock), copy.deepcopy(lock)
        held["metadata"]["labels"][STAGE_LABEL] = "held"
        del emptied["metadata"]["annotations"][f"old.deletioncutover.io/{WORKER.id}"]
        assert "stays gated" in put(held)
        assert "stays gated" in put(emptied)
        assert "would let old workers start" in refusal(operator.delete, "LimitRange", LOCK)
        rules, existing = [rule("Pod/another")], Lock.read(lock)
        assert (
            put(desired("artifacts", "artifacts", rules, gated=False, existing=existing).body())
            is None
        )


def test_other_limit_ranges_are_left_alone(s):
    s.api.create(manifest("v1", "LimitRange", "defaults", spec={"limits": []}))
    s.api.patch("LimitRange", "defaults", {"metadata": {"annotations": {"owner": "platform"}}})
    assert denial(s.api, old_pod(s)) is None
    s.api.delete("LimitRange", "defaults")
