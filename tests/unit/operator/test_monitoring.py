"""The real loop and HTTP server, over an API that hangs or fails."""

import queue
import threading
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from cutover_operator.cluster.client import KubeError
from cutover_operator.controller import loop, monitoring
from cutover_operator.controller.fleet import Fleet
from cutover_operator.controller.inbox import Inbox, News

METADATA = {"name": "artifacts", "namespace": "app", "uid": "1", "resourceVersion": "1"}


class HangingApi:
    def __init__(self):
        self.calls, self.errors = queue.Queue(), queue.Queue()

    def find(self, path):
        self.calls.put(path)
        if error := self.errors.get():
            raise error


@pytest.fixture
def api():
    hanging = HangingApi()
    yield hanging
    hanging.errors.put(None)


@pytest.fixture
def fleet(api):
    return Fleet(api, two_people=True)


@pytest.fixture
def get(fleet):
    server = monitoring.serve(fleet, 0, threading.Event())
    opener = build_opener(ProxyHandler({}))

    def get(path, host="127.0.0.1"):
        return opener.open(f"http://{host}:{server.server_port}{path}").read().decode()

    yield get
    server.shutdown()
    server.server_close()


def test_c22_probes_and_metrics_answer_over_ipv6(get):
    assert "cutover_operator_info" in get("/metrics", "[::1]")


def test_liveness_fails_when_a_pass_does_not_end(monkeypatch, api, fleet, get):
    assert get("/health/live") == '{"ok": true}'

    monkeypatch.setattr(loop, "_STUCK_SECONDS", 0)
    fleet.on_cutover({"metadata": METADATA}, removed=False)
    api.calls.get()

    with pytest.raises(HTTPError, match="503"):
        get("/health/live")


@pytest.mark.parametrize("error", [KubeError(0, "no answer"), ValueError("password=hunter2")])
def test_a_failing_pass_is_retried_and_reported_as_unknown(caplog, api, fleet, get, error):
    fleet.on_cutover({"metadata": METADATA}, removed=False)
    api.calls.get()
    api.errors.put(error)
    api.calls.get()

    samples = [line for line in get("/metrics").splitlines() if 'cutover="artifacts"' in line]

    assert samples == ['cutover_observation_success{cutover="artifacts",namespace="app"} 0.0']
    assert get("/health/live") == '{"ok": true}'
    assert "app/artifacts" in caplog.text
    assert "hunter2" not in caplog.text


def test_the_loops_own_write_does_not_wake_it():
    inbox = Inbox()
    inbox.put_version("2")
    inbox.expect_echo("2")
    assert inbox.wait(0) == set()

    inbox.put_version("3")
    assert inbox.wait(0) == {News.OTHER}
