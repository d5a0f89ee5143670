"""`decide` under crashes, stale reads, a second operator and interference."""

from collections import Counter

import pytest

from cutover_operator.decision import abort, after_gate, proofs, queue, signoffs
from cutover_operator.inventory import pods
from cutover_operator.models.reasons import Reason
from cutover_operator.models.status import Phase, Proof
from tests.unit.operator.simulation.history import History
from tests.unit.operator.simulation.model import Violation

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


def believe_the_phase(body, *_):
    return Proof.TERMINATED if body["status"]["phase"] == "Failed" else None


@pytest.mark.parametrize(
    ("module", "guard", "without_it", "violation"),
    [
        (pods, "_proof", believe_the_phase, "old worker alive"),
        (proofs, "waiting_for", lambda *_, **__: [], "old worker alive"),
        (queue, "audit", lambda *_: ([], ()), "stranger"),
        (signoffs, "missing", lambda _: [], "approval"),
        (abort, "_gate_is_in_doubt", lambda _: False, "abort|after the gate"),
        (after_gate, "has_passed", lambda step: bool(step.status.gated_at), "no gate|finished"),
        (proofs, "deletions", lambda *_: [], "never finished"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_the_model_notices_a_missing_guard(monkeypatch, module, guard, without_it, violation):
    monkeypatch.setattr(module, guard, without_it)

    with pytest.raises(Violation, match=violation):
        run(range(HISTORIES))
