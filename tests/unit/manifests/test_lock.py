"""How a lock changes over a cutover's life. tests/e2e checks what the API server makes of it."""

from dataclasses import replace

import pytest

from cutover_operator.cluster.dry_runs import guard_probe, lock_probes
from cutover_operator.cluster.lock import Rule, desired
from tests.support.locks import labelled, rule
from tests.unit.operator.builders import cutover

WORKER = rule("Deployment/worker", labelled("app", "worker"), env={"ROOT": ""})
PURGE = rule("CronJob/purge")


def lock(*rules, gated=False, existing=None):
    return desired("artifacts", "claim", rules, gated=gated, existing=existing)


def notes(found):
    return set(found.annotations.values())


def test_a_rule_that_0_1_0_wrote_keeps_its_text():
    assert (WORKER.text, PURGE.text) == (
        "Deployment/worker\napp In worker",
        "CronJob/purge\nbatch.kubernetes.io/job-name ScheduledBy purge",
    )


@pytest.mark.parametrize("gated", [False, True])
def test_a_lock_that_is_right_needs_no_write(gated):
    existing = lock(WORKER, PURGE, gated=gated)
    annotations = {**existing.annotations, "backup.example.com/at": "noon"}
    existing = replace(existing, version="7", annotations=annotations)
    assert lock(PURGE, WORKER, gated=gated, existing=existing) == existing


def test_a_new_plan_replaces_the_rules_of_a_held_lock():
    assert lock(PURGE, existing=lock(WORKER)) == lock(PURGE)


def test_a_gated_lock_stays_gated_and_keeps_its_rules():
    after = lock(PURGE, existing=lock(WORKER, gated=True))
    assert after.is_gated
    assert notes(after) >= {WORKER.text, PURGE.text, "ROOT="}


def test_only_a_cutover_that_passed_the_gate_grants_the_env_exception():
    assert "ROOT=" not in notes(lock(WORKER))
    assert "ROOT=" not in notes(lock(WORKER, existing=lock(WORKER, gated=True)))


def test_an_empty_selector_is_refused():
    with pytest.raises(ValueError, match="Deployment/worker has an empty selector"):
        Rule("Deployment/worker", ())


def test_a_probe_pod_meets_several_terms_on_one_key():
    terms = [
        {"key": "app", "operator": "In", "values": ["a", "b", "c"]},
        {"key": "app", "operator": "NotIn", "values": ["a"]},
        {"key": "app", "operator": "In", "values": ["a", "c"]},
        {"key": "app", "operator": "Exists"},
    ]
    terms.append({"key": "tier", "operator": "DoesNotExist"})
    _, labels = rule("Deployment/worker", *terms).example({"team": "storage", "tier": "a"})
    assert labels == {"app": "c", "team": "storage"}


@pytest.mark.parametrize(
    "answer",
    [
        None,
        "pods is forbidden: violates PodSecurity",
        "Deployment/worker is locked out by LimitRange/deletion-cutover-artifacts-2: its pods",
    ],
)
def test_no_other_answer_proves_enforcement(answer):
    for probe in guard_probe(), *lock_probes(cutover(), [WORKER]):
        assert not probe.proves_enforcement(answer)
