"""A short soak, and proof that its oracle can see."""

import re

import pytest

from tests.db.guards.mutants import MUTANTS, sources
from tests.db.soak import oracle
from tests.db.soak.run import DECK, deal, open_site, soak

# Giving up on the queue early only adds violations of kinds that these tests do not ask for.
IMPATIENT = {"patience": 2}


def kinds_in(report):
    return {kind for kind, evidence in report.violations.items() if evidence}


def test_d22_a_random_mix_of_faults_breaks_no_guarantee(version, tmp_path):
    deck = dict.fromkeys(DECK, 1) | {"cut": 8, "slow_batch": 2}
    with open_site(version, tmp_path) as site:
        report = soak(site, deal(sum(deck.values()), version, deck), seed=version)
    assert {kind: report.violations[kind][0] for kind in kinds_in(report)} == {}


def test_d22_the_oracle_reports_the_faults_of_the_first_release(tmp_path):
    expected = {
        "upload_over_job": oracle.NOT_ITS_FILE,
        "read_only_volume": oracle.GIVEN_UP,
        "absent_subtree": oracle.STILL_THERE,
        "restore_backup": oracle.HELD_FILE_LOST,
    }
    with open_site(None, tmp_path, on_first_release=True) as site:
        report = soak(site, list(expected), calm=True, **IMPATIENT)
    assert kinds_in(report) >= set(expected.values())


@pytest.mark.parametrize(
    ("guard", "fault", "violation"),
    [
        ("a hold stops a fence", "restore_backup", oracle.HELD_FILE_LOST),
        ("no unlink after an unanswered begin", "lose_begin", oracle.NO_FENCE),
        ("a running owner is not settled", "freeze", oracle.FENCE_LOST),
        ("a file that is there is not erased", "kill_before_unlink", oracle.FALSE_OUTCOME),
        ("a refusal is remembered", "refuse_hold", oracle.PAUSE_IGNORED),
    ],
    ids=["G1", "G2", "G3 proof", "G3 outcome", "G5"],
)
def test_d22_the_oracle_reports_a_missing_guard(guard, fault, violation, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", MUTANTS[guard].build(tmp_path / "product"))
    with open_site(None, tmp_path) as site:
        assert violation in kinds_in(soak(site, [fault], calm=True, **IMPATIENT))


def test_each_guard_is_still_where_its_mutant_takes_it_out():
    assert {guard: len(mutant.places()) for guard, mutant in MUTANTS.items()} == dict.fromkeys(
        MUTANTS, 1
    )


def test_each_trigger_has_a_mutant():
    text = "".join(path.read_text() for path in sources())
    triggers = set(re.findall(r"or replace trigger a_deletion_cutover_(\w+)", text))
    assert {f"trigger {name}" for name in triggers} - MUTANTS.keys() == set()
    assert triggers
