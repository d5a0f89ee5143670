import re

import pytest

from hack.cluster.lifecycle import shared_cluster
from tests.support.scenario import Stage, open_stage

STAGE = pytest.StashKey[Stage]()


@pytest.fixture(scope="session")
def cluster():
    with shared_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def stage(cluster, pytestconfig):
    with open_stage(cluster) as stage:
        pytestconfig.stash[STAGE] = stage
        yield stage


@pytest.fixture
def scenario(stage, request):
    words = re.findall("[a-z0-9]+", request.node.name.lower().removeprefix("test_"))
    exclusive = bool(request.node.get_closest_marker("disruptive"))
    with stage.scenario("-".join(words)[:20].rstrip("-"), exclusive=exclusive) as scenario:
        yield scenario


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (stage := item.config.stash.get(STAGE, None)):
        report.sections += [("Cluster", scenario.diagnostics()) for scenario in stage.scenarios]
    return report
