import pytest

from unlink_worker.errors import WorkerError
from unlink_worker.settings import Settings, storage_root

CONCURRENCY = "BOARDREADYOPS_ARTIFACT_DELETION_CONCURRENCY"


def test_blank_and_padded_values_work_like_clean_ones(monkeypatch):
    monkeypatch.setenv(CONCURRENCY, " 8\n")
    monkeypatch.setenv("BOARDREADYOPS_ARTIFACT_DELETION_POLL_MS", "")
    settings = Settings.from_environment()
    assert (settings.lanes, settings.poll_seconds) == (8, 1.0)


def test_lanes_leave_a_connection_for_the_metrics(monkeypatch):
    monkeypatch.setenv(CONCURRENCY, "16")
    monkeypatch.setenv("DATABASE_POOL_MAX", "4")
    settings = Settings.from_environment()
    assert (settings.lanes, settings.lanes_if_slow) == (3, 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (CONCURRENCY, "17"),
        (CONCURRENCY, "two"),
        ("BOARDREADYOPS_ARTIFACT_DELETION_POLL_MS", "99"),
        ("BOARDREADYOPS_WORKER_HEALTH_PORT", "-1"),
        ("BOARDREADYOPS_WORKER_ID", "a worker"),
    ],
)
def test_a_bad_value_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(WorkerError, match=name):
        Settings.from_environment()


@pytest.mark.parametrize(
    ("driver", "root", "named"), [("s3", "/data", "DRIVER"), ("local", " ", "ROOT")]
)
def test_a_worker_needs_a_local_root(monkeypatch, driver, root, named):
    monkeypatch.setenv("ARTIFACT_STORAGE_DRIVER", driver)
    monkeypatch.setenv("ARTIFACT_STORAGE_ROOT", root)
    with pytest.raises(WorkerError, match=f"ARTIFACT_STORAGE_{named}"):
        storage_root()
