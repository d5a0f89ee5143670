"""One cutover's surroundings on the test cluster: namespace, database, volume and operator."""

from tests.support.scenario.scenario import Scenario
from tests.support.scenario.stage import Stage, open_stage

__all__ = ["Scenario", "Stage", "open_stage"]
