from tests.e2e.conftest import cluster, pytest_runtest_makereport, scenario, stage

__all__ = ["cluster", "pytest_runtest_makereport", "scenario", "stage"]
