import os
import zlib
from contextlib import ExitStack

import pytest

from tests.db.harness.databases import serve
from tests.support.postgres_install import versions


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """The versions share the tests marked `any_version`, so each still meets every routine."""

    def is_for_another_version(item):
        given = getattr(item, "callspec", None) and item.callspec.params.get("version")
        chosen = versions()[zlib.crc32(item.originalname.encode()) % len(versions())]
        return item.get_closest_marker("any_version") and given and given != chosen

    config.hook.pytest_deselected(items=list(filter(is_for_another_version, items)))
    items[:] = [item for item in items if not is_for_another_version(item)]
    # The longest come first, so that no run ends with one of them alone.
    items.sort(key=lambda item: item.path.name != "test_soak.py")


@pytest.fixture(scope="session", params=versions(), ids="pg{}".format)
def version(request):
    return request.param


@pytest.fixture(scope="session")
def databases(version):
    with serve(version, tls=True) as running:
        yield running


@pytest.fixture
def open_site(databases, tmp_path_factory):
    """Opens a site at a stage. The test fails if the server meets a deadlock meanwhile."""
    with ExitStack() as sites, databases.server.log.open() as log:
        log.seek(0, os.SEEK_END)
        yield lambda stage: sites.enter_context(
            databases.site(stage, tmp_path_factory.mktemp("site"))
        )
        assert "deadlock detected" not in log.read()


@pytest.fixture
def site(open_site):
    """After the gate, and after the application's later migrations."""
    return open_site("live")


@pytest.fixture
def lone_site(version, tmp_path):
    """Like `site`, on a server of its own, which may crash or be restored. It flushes late."""
    lazy = {"wal_writer_delay": "10s", "wal_writer_flush_after": "1GB", "autovacuum": "off"}
    with serve(version, **lazy) as databases, databases.site("live", tmp_path) as site:
        yield site


@pytest.fixture
def gated(open_site):
    return open_site("gated")


@pytest.fixture
def prepared(open_site):
    return open_site("prepared")


@pytest.fixture
def baseline(open_site):
    return open_site("baseline")
