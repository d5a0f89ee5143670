"""Every order of a batch's transactions against each other writer: G1 to G5, and G15."""

import pytest

from tests.db.interleavings.omissions import CHECKS, LOCKS
from tests.db.interleavings.scenarios import ORDERS
from tests.db.interleavings.stage import Stage
from tests.db.interleavings.stepper import Violation

OMISSIONS = LOCKS | CHECKS


@pytest.fixture(scope="module")
def stage(databases, tmp_path_factory):
    with databases.site("live", tmp_path_factory.mktemp("site")) as site:
        yield Stage(site)


@pytest.mark.parametrize("scenario", ORDERS)
def test_every_order_keeps_the_guarantees(stage, scenario):
    assert stage.play_every_order(scenario) == ORDERS[scenario]


@pytest.mark.parametrize("omission", OMISSIONS.values(), ids=OMISSIONS)
def test_some_order_breaks_a_guarantee_without(stage, omission):
    with omission.made(stage.site.admin), pytest.raises(Violation, match=f"^{omission.breaks}:"):
        stage.play_every_order(omission.scenario)
