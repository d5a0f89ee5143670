import json
import re

import pytest
import yaml

from cutover_operator.cli import rights
from hack import manifests
from hack.cluster.shell import REPOSITORY, CommandFailed, run
from hack.cluster.tools import tool
from hack.manifests import CHART, MANIFESTS
from hack.release.files import VERSION

PRODUCTION = MANIFESTS / "examples/values-production.yaml"


@pytest.fixture(scope="module")
def production():
    return manifests.objects(yaml.safe_load(PRODUCTION.read_text()))


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def rules_of(objects, role):
    [found] = [r for r in of_kind(objects, "ClusterRole") if r["metadata"]["name"].endswith(role)]
    return found["rules"]


def bound_in(objects):
    bindings = of_kind(objects, "RoleBinding")
    return {b["metadata"]["namespace"] for b in bindings if b["roleRef"]["kind"] == "ClusterRole"}


def verbs(rules, resource):
    return {verb for rule in rules if resource in rule["resources"] for verb in rule["verbs"]}


@pytest.mark.parametrize("name", manifests.RENDERED)
def test_rendered_files_have_not_drifted(name):
    committed, fresh = (MANIFESTS / name).read_text(), manifests.RENDERED[name]()
    assert list(yaml.safe_load_all(committed)) == list(yaml.safe_load_all(fresh)), "make manifests"


def test_the_chart_ships_the_generated_crds():
    shipped = filter(None, yaml.safe_load_all((MANIFESTS / "install.yaml").read_text()))
    generated = [yaml.safe_load(path.read_text()) for path in sorted(REPOSITORY.glob("crds/*"))]
    assert of_kind(shipped, "CustomResourceDefinition") == generated


def test_the_chart_holds_no_link_for_flux_to_drop():
    assert [path for path in CHART.rglob("*") if path.is_symlink()] == []


def test_the_chart_has_the_version_of_the_code():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == VERSION


def test_the_docs_and_examples_name_that_version():
    pages = REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md"), *MANIFESTS.glob("examples/*")
    named = r"(?:cutover[-:]|tag=|`v)(\d+\.\d+\.\d+)"
    found = {(page.name, each) for page in pages for each in re.findall(named, page.read_text())}
    assert {version for _, version in found} == {VERSION}, found


def test_helm_lint_passes():
    run(tool("helm"), "lint", "--strict", "--kube-version=1.30.0", CHART, "--values", PRODUCTION)


def test_watched_namespaces_get_no_cluster_wide_right(production):
    assert not of_kind(production, "ClusterRoleBinding")
    assert bound_in(production) == {"boardreadyops"}
    [own] = of_kind(production, "Role")
    assert own["metadata"]["namespace"] == manifests.NAMESPACE
    assert own["rules"] == [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]


def test_the_operator_cannot_list_secrets_or_sign(production):
    rules = rules_of(production, "-operator")
    [secrets] = [rule for rule in rules if "secrets" in rule["resources"]]
    assert secrets["verbs"] == ["get"]
    assert secrets["resourceNames"] == ["worker-db", "migrator-db", "db-ca"]
    assert verbs(rules, "cutoversignoffs") <= {"get", "list", "watch", "delete"}
    assert verbs(rules, "deletioncutovers") <= {"get", "list", "watch", "patch"}
    assert "*" not in json.dumps(rules)


def test_no_role_gives_both_approvals(production):
    for role in of_kind(production, "ClusterRole"):
        assert not {"sign-release", "sign-security"} <= verbs(role["rules"], "deletioncutovers")


@pytest.mark.parametrize(("verb", "resource"), rights.ROLES)
def test_a_missing_right_is_named_with_roles_that_have_it(production, verb, resource):
    explained = rights.explained(f'User "a" cannot {verb} resource "{resource}" in API group ""')
    for role in rights.ROLES[verb, resource]:
        assert role in explained
        assert verb in verbs(rules_of(production, f"-{role}"), resource)


def test_monitors_carry_the_labels_that_prometheus_selects(production):
    [rule] = of_kind(production, "PrometheusRule")
    for each in rule, *of_kind(production, "PodMonitor"):
        assert each["metadata"]["labels"]["release"] == "monitoring"
    for alert in rule["spec"]["groups"][0]["rules"]:
        assert alert["labels"].keys() == {"severity", "team"}
        assert alert["annotations"]["runbook_url"].startswith("https://docs.example.com/")


def test_the_dashboard_reaches_grafana_unchanged(production):
    [text] = of_kind(production, "ConfigMap")[0]["data"].values()
    assert json.loads(text) == json.loads((CHART / "files/dashboard.json").read_text())


def test_values_that_yaml_would_misread_stay_text():
    values = {
        "watchNamespaces": ["123", "no"],
        "image": {"repository": "host:5000/x", "tag": 20270101},
    }
    objects = manifests.objects(values)
    assert bound_in(objects) == {"123", "no"}
    [container] = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "host:5000/x:20270101"


def test_lists_and_labels_may_be_left_empty():
    values = dict.fromkeys(["watchNamespaces", "secretNames", "extraWorkloadKinds", "podLabels"])
    for monitor in "podMonitor", "prometheusRule", "dashboard":
        values[monitor] = {"enabled": True, "labels": None}
    values["prometheusRule"]["alertLabels"] = None
    assert of_kind(manifests.objects(values), "ClusterRoleBinding")


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"watchNamespace": ["app"]}, "watchNamespace"),
        ({"watchNamespaces": "app"}, "watchNamespaces"),
        ({"approvals": {"twoPeople": "no"}}, "twoPeople"),
        ({"approvals": {"twoPeople": None}}, "twoPeople"),
        ({"image": {"repository": "deletion-cutover:0.1.0"}}, "repository"),
        ({"dashboard": None}, "dashboard"),
        ({"prometheusRule": {"enabled": None}}, "enabled"),
        ({"image": {"tag": 1.10}}, "tag"),
        ({"extraWorkloadKinds": [{"group": "a", "kind": "B' || true", "resource": "b"}]}, "kind"),
    ],
)
def test_a_mistaken_value_is_refused_by_name(values, named):
    with pytest.raises(CommandFailed) as failure:
        manifests.render(values)
    assert re.search(rf"specifications of the schema.*{named}", failure.value.stderr, re.DOTALL)


@pytest.mark.parametrize(("namespace", "hints"), [("default", True), ("app", False)])
def test_a_refusal_in_the_default_namespace_suggests_another(namespace, hints):
    refusal = f'User "a" cannot get resource "pods" in the namespace "{namespace}"'
    assert ("pass -n" in rights.explained(refusal)) == hints
