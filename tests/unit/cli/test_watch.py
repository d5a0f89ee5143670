import pytest

from cutover_operator.cli.watch import Patience
from tests.unit.cli.samples import blocker, cutover


def standing(*blockers):
    return cutover(blockers=list(blockers)).status.blockers


@pytest.mark.parametrize(
    ("it", "ends_at"),
    [
        (blocker("SignoffMissing", "CutoverSignoff/Release"), 10),
        (blocker("DatabaseUnavailable", "Secret/db"), 100),
        (blocker("PodStillRunning", "Pod/a", selfClearing=True), None),
    ],
)
def test_a_watch_ends_when_only_a_person_can_help(it, ends_at):
    patience, times = Patience(), (0, 1, 10, 100, 9999)
    assert next((now for now in times if patience.lost_with(standing(it), now)), None) == ends_at


def test_a_blocker_that_has_cleared_starts_afresh():
    patience, missing = Patience(), standing(blocker("SecretMissing", "Secret/db"))
    steps = [(missing, 0), ([], 1), (missing, 60)]
    assert [patience.lost_with(*step) for step in steps] == [None] * 3
