"""What is generated is current, and what is written by hand is complete."""

import inspect
import json
import re

import pytest
import yaml

from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.signoff import SignoffType
from cutover_operator.resources.status import Phase
from fence_db import connection
from fence_db.observe.inventory import CAUSES
from hack import manual
from hack.manifests import CHART, MANIFESTS
from tests.unit.manual.pages import PAGES, read
from unlink_worker import settings

RULES = yaml.safe_load((MANIFESTS / "alerts.yaml").read_text())["groups"][0]["rules"]
SETTINGS = re.findall(
    r'(?:_text|_number|environ\.get)\(\s*"(\w+)"',
    inspect.getsource(settings) + inspect.getsource(connection),
)


def rows(page, heading):
    """The cells of the section's table, less its header."""
    section = read(page).split(f"# {heading}\n")[1].partition("\n##")[0]
    lines = [line for line in section.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def name_in(cell):
    return cell.split("`")[1]


def test_the_generated_parts_are_current():
    stale = [page.name for page in PAGES if manual.filled(page.read_text()) != page.read_text()]
    assert stale == [], "run `make manifests`"


def test_each_generated_part_stands_once():
    marked = [name for page in PAGES for _, name, _ in manual.MARKED.findall(page.read_text())]
    assert sorted(marked) == sorted(manual.PARTS)


@pytest.mark.parametrize(
    ("page", "heading", "expected"),
    [
        ("status.md", "Phases", list(Phase)),
        ("status.md", "Blockers", list(Reason)),
        ("reference.md", "Types of sign-off", list(SignoffType)),
        ("worker.md", "Settings", SETTINGS),
        ("jobs.md", "Why a job waits", [*CAUSES, "unlink_not_attempted"]),
    ],
)
def test_a_table_lists_what_the_code_has(page, heading, expected):
    assert {name_in(row[0]) for row in rows(page, heading)} == set(expected)


def test_the_alerts_are_listed_with_their_severity_and_delay():
    listed = [
        (name_in(alert), severity, delay.replace(" min", "m").replace(" h", "h"))
        for alert, severity, _, delay in rows("metrics.md", "Alerts")
    ]
    assert listed == [(r["alert"], r["labels"]["severity"], r.get("for", "")) for r in RULES]


def test_the_alerts_and_the_dashboard_use_only_metrics_that_are_exported():
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    queries = [each["expr"] for each in RULES + [t for panel in panels for t in panel["targets"]]]
    used = set(re.findall(r"\b(?:unlink|cutover)_\w+", " ".join(queries)))
    assert used - set(re.findall(r"^\| `(\w+)`", read("metrics.md"), re.MULTILINE)) == set()
