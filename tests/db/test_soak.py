"""A short soak, and proof that its oracle can see."""

import re

import pytest

from tests.db.guards.mutants import MUTANTS, sources
from tests.db.harness.databases import serve
from tests.db.soak import oracle
from tests.db.soak.run import DECK, Soak


def soak(version, folder, seed, deck):
    with serve(version) as databases, databases.site("live", folder) as site:
        report = Soak(site, seed, faults=sum(deck.values()), files=2000, deck=deck).run()
        assert "deadlock detected" not in site.server.log.read_text()
    return report


def test_d22_a_random_mix_of_faults_breaks_no_guarantee(version, tmp_path):
    report = soak(version, tmp_path, seed=version, deck=DECK | {"cut": 8, "kill": 2, "freeze": 1})
    assert report.violations == dict.fromkeys(oracle.KINDS, 0)
    assert min(report.holds, report.settled_by_person) > 0


@pytest.mark.parametrize(
    ("guard", "deck", "violation"),
    [
        ("a hold stops a fence", {"expire_leases": 10}, oracle.HELD_FILE_LOST),
        ("no unlink after an unanswered begin", {"cut_begin": 6}, oracle.NO_FENCE),
        ("a running owner is not settled", {"freeze": 3}, oracle.FENCE_LOST),
        ("a file that is there is not erased", {"kill_before_unlink": 3}, oracle.FALSE_OUTCOME),
        ("a refusal is remembered", {"stall": 2, "cut": 4}, oracle.PAUSE_IGNORED),
    ],
    ids=["G1", "G2", "G3 proof", "G3 outcome", "G5"],
)
def test_d22_the_oracle_reports_a_missing_guard(guard, deck, violation, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", MUTANTS[guard].build(tmp_path / "product"))
    assert soak(None, tmp_path, seed=1, deck=deck).violations[violation] > 0


def test_each_guard_is_still_where_its_mutant_takes_it_out():
    assert {guard: len(mutant.places()) for guard, mutant in MUTANTS.items()} == dict.fromkeys(
        MUTANTS, 1
    )


def test_each_trigger_has_a_mutant():
    text = "".join(path.read_text() for path in sources())
    triggers = set(re.findall(r"or replace trigger a_deletion_cutover_(\w+)", text))
    assert {f"trigger {name}" for name in triggers} - MUTANTS.keys() == set()
    assert triggers
