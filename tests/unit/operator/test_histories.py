"""`decide` under crashes, stale reads, a second operator and interference."""

from collections import Counter

import pytest

from cutover_operator.cluster import pods
from cutover_operator.decision import abort, after_gate, proofs, queue, signoffs
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.status import Phase, Proof
from fence_db.facts import StoppedWorker
from tests.unit.operator.simulation.history import MISHAPS, History
from tests.unit.operator.simulation.model import Violation
from tests.unit.operator.simulation.search import search

HISTORIES = 10_000
SHARD = 1_000


def run(seeds):
    seen = Counter()
    for seed in seeds:
        try:
            seen += History(seed).run()
        except Violation as violation:
            violation.add_note(f"History({seed}).run() repeats it")
            raise
    return seen


@pytest.mark.parametrize("first", range(0, HISTORIES, SHARD))
def test_every_history_is_safe_and_finishes(first):
    seen = run(range(first, first + SHARD))

    hard_cases = [Reason.NODE_LOST, Reason.POD_VANISHED, "a second attempt", "a signed pod"]
    hard_cases += [f"interference ended in {phase}" for phase in Phase]
    assert [case for case in hard_cases if not seen[case]] == []


@pytest.mark.parametrize("interference", MISHAPS[1:], ids=lambda mishap: mishap.__name__)
def test_every_order_of_a_crash_a_stale_read_and_an_interference(interference):
    assert search(interference, gaps=[3]) > 200


def follow_from_approval(world, workloads, followed=proofs.followed):
    return followed(world, workloads) if world.has_begun else []


def take_every_lease_for_stopped(world):
    return tuple(StoppedWorker(w.worker_id, w.lease_expires_at) for w in world.database.workers)


def believe_the_phase(body, *_):
    return Proof.TERMINATED if body["status"]["phase"] == "Failed" else None


@pytest.mark.parametrize(
    ("module", "guard", "without_it", "violation"),
    [
        (pods, "_proof", believe_the_phase, "old worker alive"),
        (proofs, "unproven", lambda _: [], "old worker alive"),
        (proofs, "followed", follow_from_approval, "old worker alive"),
        (queue, "covered_leases", take_every_lease_for_stopped, "never seen"),
        (signoffs, "missing", lambda _: [], "approval"),
        (abort, "_gate_is_in_doubt", lambda _: False, "abort|after the gate"),
        (after_gate, "has_passed", lambda world: bool(world.status.gated_at), "no gate|finished"),
        (proofs, "not_yet_deleted", lambda _: [], "never finished"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_the_model_notices_a_missing_guard(monkeypatch, module, guard, without_it, violation):
    monkeypatch.setattr(module, guard, without_it)

    with pytest.raises(Violation, match=violation):
        run(range(HISTORIES))
