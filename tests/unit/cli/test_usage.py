import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from cutover_operator.cli import main
from cutover_operator.cli.options import seconds

BIN = Path(sys.executable).parent


@pytest.fixture
def kubeconfig(tmp_path):
    """Two contexts, whose server is a loopback port that is bound but never listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        servers = {name: f"http://127.0.0.1:{closed.getsockname()[1]}/{name}" for name in "ab"}
        config = {
            "current-context": "a",
            "clusters": [{"name": n, "cluster": {"server": url}} for n, url in servers.items()],
            "contexts": [{"name": name, "context": {"cluster": name}} for name in servers],
        }
        path = tmp_path / "config"
        path.write_text(yaml.safe_dump(config))
        yield path


@pytest.fixture
def cutover(monkeypatch, capsys, kubeconfig):
    """Gives the exit status, or for status 1 the message."""

    def run(line):
        words = ["cutover", "--kubeconfig", str(kubeconfig), *shlex.split(line)]
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("init deploy/worker --image i", "--no-external-hosts"),
        ("init deploy/worker --image i --external-host h --no-external-hosts", "either"),
        ("sign a host-stopped", "--host"),
        ("sign a release --pod p", "--pod"),
        ("sign a release --digest ''", "--digest"),
        ("sign a pause", "release"),
        ("status ../secrets", "not a Kubernetes name"),
        ("status a -n ../b", "not a Kubernetes name"),
        ("status a --timeout soon", "not a duration"),
        ("status a -o wide", "markdown"),
        ("pause a", "--reason"),
        ("pause a --reason ' '", "blank"),
        ("resume a --reason r --tenant ''", "blank"),
        ("sign a release --as ''", "blank"),
        ("status a --context ''", "blank"),
        ("operator", "--all-namespaces"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_cause(cutover, line, named):
    code, message = cutover(line)
    assert code == 2
    assert named in message


@pytest.mark.parametrize(
    ("line", "context"),
    [
        ("status artifacts", "a"),
        ("--context b status deletioncutover.deletioncutover.io/artifacts", "b"),
        ("status --context=b artifacts", "b"),
        ("fences --context b list artifacts", "b"),
        ("--context a hold list artifacts -n app --context b", "b"),
    ],
)
def test_cluster_flags_stand_anywhere_and_a_silent_server_is_named(cutover, line, context):
    message, _ = cutover(line)
    assert message.startswith("error: the Kubernetes API did not answer")
    assert message.endswith(f"/{context}")


def test_c27_a_credential_plugin_that_fails_is_named_and_nothing_is_sent(cutover, kubeconfig):
    config = yaml.safe_load(kubeconfig.read_text())
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh"}
    plugin["args"] = ["-c", "echo the login has expired >&2; exit 3"]
    config["users"] = [{"name": "sso", "user": {"exec": plugin}}]
    config["contexts"][0]["context"]["user"] = "sso"
    kubeconfig.write_text(yaml.safe_dump(config))
    message, _ = cutover("status a")
    assert "credential plugin failed" in message
    assert "the login has expired" in message


def test_c27_a_socks_proxy_gives_a_cause_and_no_traceback(cutover, kubeconfig, monkeypatch):
    monkeypatch.setitem(sys.modules, "socks", None)
    for name in "NO_PROXY", "no_proxy":
        monkeypatch.delenv(name, raising=False)
    config = yaml.safe_load(kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    cluster["proxy-url"] = cluster["server"].replace("http", "socks5")
    kubeconfig.write_text(yaml.safe_dump(config))
    assert "SOCKS" in cutover("status a")[0]


def test_an_unknown_context_is_named(cutover):
    assert "missing" in cutover("status a --context missing")[0]


@pytest.mark.parametrize("content", ["token: s3cret: [", "- s3cret", "s3cret", ""])
def test_a_broken_kubeconfig_is_refused_without_being_quoted(cutover, kubeconfig, content):
    kubeconfig.write_text(content)
    message, _ = cutover("status a")
    assert "kubeconfig" in message
    assert "s3cret" not in message


@pytest.mark.parametrize(
    ("text", "expected"), [("0", 0), ("45", 45), ("500ms", 0.5), ("1.5m", 90), ("1h30m", 5400)]
)
def test_durations(text, expected):
    assert seconds(text) == expected


@pytest.mark.parametrize("text", ["", "-1s", "5x", "m", "1h30m "])
def test_what_is_no_duration(text):
    with pytest.raises(typer.BadParameter):
        seconds(text)


def loaded_by(code):
    script = f"import sys; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_loads_no_slow_library():
    modules = loaded_by(
        "from cutover_operator.cli import build; build()(['-h'], standalone_mode=False)"
    )
    assert modules.isdisjoint({"kubernetes", "pydantic", "rich", "yaml"})


def test_no_plugin_command_loads_the_operators_libraries():
    modules = loaded_by(
        "from cutover_operator.cli import incidents, signing, watch; "
        "from cutover_operator.cluster import scaffold"
    )
    assert "kubernetes" in modules
    assert modules.isdisjoint({"kopf", "psycopg", "aiohttp", "kubernetes.client.api.core_v1_api"})


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["s"], ["sign", "status"]),
        (["fences", ""], ["list", "settle"]),
        (["sign", "artifacts", "h"], ["host-stopped"]),
        (["status", "artifacts", "--con"], ["--context"]),
    ],
)
def test_kubectl_completion(typed, offered):
    answer = subprocess.check_output([BIN / "kubectl_complete-cutover", *typed], text=True)
    assert answer.split() == [*offered, ":4"]
