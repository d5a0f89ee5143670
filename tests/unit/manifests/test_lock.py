"""How a lock changes over a cutover's life. tests/e2e checks what the API server makes of it."""

import pytest

from cutover_operator.admission import Rule, desired_lock, guard_probe, is_gated, lock_probes

WORKER = Rule.selecting("Deployment/worker", {"matchLabels": {"app": "worker"}}, {"ROOT": ""})
PURGE = Rule.cron_job("purge")


def lock(*rules, gated=False, existing=None):
    return desired_lock("artifacts", "claim", rules, gated=gated, existing=existing)


def notes(body):
    return set(body["metadata"]["annotations"].values())


@pytest.mark.parametrize("gated", [False, True])
def test_a_lock_that_is_right_needs_no_write(gated):
    existing = lock(WORKER, PURGE, gated=gated)
    existing["metadata"]["resourceVersion"] = "7"
    existing["metadata"]["annotations"]["backup.example.com/at"] = "noon"
    existing["spec"] = {"limits": None}
    assert lock(PURGE, WORKER, gated=gated, existing=existing) == existing


def test_a_new_plan_replaces_the_rules_of_a_held_lock():
    assert lock(PURGE, existing=lock(WORKER)) == lock(PURGE)


def test_a_gated_lock_stays_gated_and_keeps_its_rules():
    after = lock(PURGE, existing=lock(WORKER, gated=True))
    assert is_gated(after)
    assert notes(after) >= {WORKER.text, PURGE.text, "ROOT="}


def test_only_a_cutover_that_passed_the_gate_grants_the_env_exception():
    assert "ROOT=" not in notes(lock(WORKER))
    assert "ROOT=" not in notes(lock(WORKER, existing=lock(WORKER, gated=True)))


@pytest.mark.parametrize("selector", [{}, {"matchLabels": {}, "matchExpressions": None}])
def test_an_empty_selector_is_refused(selector):
    with pytest.raises(ValueError, match="Deployment/worker has an empty selector"):
        Rule.selecting("Deployment/worker", selector)


def test_a_probe_pod_meets_several_terms_on_one_key():
    terms = [
        {"key": "app", "operator": "In", "values": ["a", "b", "c"]},
        {"key": "app", "operator": "NotIn", "values": ["a"]},
        {"key": "app", "operator": "In", "values": ["a", "c"]},
        {"key": "app", "operator": "Exists"},
    ]
    rule = Rule.selecting("Deployment/worker", {"matchExpressions": terms})
    [probe] = lock_probes("artifacts", [rule], {})
    assert probe.body["metadata"]["labels"] == {"app": "c"}


@pytest.mark.parametrize(
    "answer",
    [
        None,
        "pods is forbidden: violates PodSecurity",
        "Deployment/worker is locked out by LimitRange/deletion-cutover-artifacts-2: its pods",
    ],
)
def test_no_other_answer_proves_enforcement(answer):
    for probe in guard_probe(), *lock_probes("artifacts", [WORKER], {}):
        assert not probe.proves_enforcement(answer)
