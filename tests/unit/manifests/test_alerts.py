import re
import shutil
from pathlib import Path

import yaml

from hack.cluster.shell import REPOSITORY, run
from hack.cluster.tools import tool
from hack.manifests import MANIFESTS

CASES = Path(__file__).with_name("alert_cases.yaml")
RULES = yaml.safe_load((MANIFESTS / "alerts.yaml").read_text())["groups"][0]["rules"]


def test_promtool_passes_the_cases():
    run(tool("promtool"), "test", "rules", CASES)


def test_every_alert_fires_in_some_case():
    expected = {
        name
        for case in yaml.safe_load(CASES.read_text())["tests"]
        for check in case["promql_expr_test"]
        for sample in check["exp_samples"]
        for name in re.findall(r'alertname="(\w+)"', sample["labels"])
    }
    assert expected == {rule["alert"] for rule in RULES}


def test_every_alert_links_to_its_own_runbook_section():
    for rule in RULES:
        page, anchor = rule["annotations"]["runbook_url"].split("#")
        assert anchor == rule["alert"].lower()
        assert f"\n## {rule['alert']}\n" in (REPOSITORY / page).read_text()


def test_the_example_configuration_is_valid(tmp_path):
    shutil.copy(MANIFESTS / "alerts.yaml", tmp_path)
    run(
        tool("promtool"),
        "check",
        "config",
        shutil.copy(MANIFESTS / "examples/prometheus.yaml", tmp_path),
    )
