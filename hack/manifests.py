"""Renders the chart. `python -m hack.manifests` rewrites the CRDs and the rendered files."""

import json

import yaml

from cutover_operator.resources import crds
from hack.cluster.shell import REPOSITORY, run
from hack.cluster.tools import tool

MANIFESTS = REPOSITORY / "manifests"
CHART = MANIFESTS / "chart"
# The chart has its own copy, since Flux drops a link that leads out of a chart.
CRD_FOLDERS = REPOSITORY / "crds", CHART / "crds"
RELEASE, NAMESPACE = "deletion-cutover", "deletion-cutover-system"
HEADER = "# Rendered from manifests/chart by `make manifests`. Do not edit.\n"
NAMESPACE_YAML = f"""\
apiVersion: v1
kind: Namespace
metadata:
  name: {NAMESPACE}
  labels:
    pod-security.kubernetes.io/enforce: restricted
"""


def render(values=None, *options, chart=CHART, release=RELEASE):
    command = tool("helm"), "template", release, chart, "--namespace", NAMESPACE, "--no-hooks"
    return run(*command, *options, "--values", "-", input=json.dumps(values or {})).stdout


def objects(values=None):
    return [each for each in yaml.safe_load_all(render(values)) if each]


def install_yaml(chart=CHART):
    return HEADER + NAMESPACE_YAML + render({}, "--include-crds", chart=chart)


def alerts_yaml(chart=CHART, **settings):
    """The PrometheusRule's groups, as a rule file for a Prometheus that has no operator."""
    values = {"prometheusRule": {"enabled": True, **settings}}
    rendered = render(values, "--show-only", "templates/prometheusrule.yaml", chart=chart)
    lines = rendered.partition("\nspec:\n")[2].splitlines(keepends=True)
    return HEADER + "".join(line.removeprefix("  ") for line in lines)


RENDERED = {"install.yaml": install_yaml, "alerts.yaml": alerts_yaml}

if __name__ == "__main__":
    for name, text in crds.render().items():
        for folder in CRD_FOLDERS:
            (folder / name).write_text(text)
    for name, build in RENDERED.items():
        (MANIFESTS / name).write_text(build())
