"""The advice for tools that apply an application's manifests after its cutover."""

import tarfile
from functools import partial

import pytest
import yaml

from hack.cluster.api import condition
from hack.cluster.shell import CommandFailed, run
from hack.cluster.tools import tool
from hack.manifests import CHART
from tests.e2e import steps
from tests.e2e.evidence import uids
from tests.support import docs
from tests.support.docs import Reader
from tests.support.scenario.manifests import manifest

OLD = {"app": "worker"}


def cut_over(s, **spec):
    s.wait_pods(OLD, 1)
    s.seed(jobs=0, live=3)
    s.activate(steps.small_cutover(s, **spec))


def test_fluxs_archive_of_the_chart_holds_the_crds(tmp_path):
    run(tool("flux"), "build", "artifact", "--path", CHART, "--output", tmp_path / "chart.tgz")
    with tarfile.open(tmp_path / "chart.tgz") as archive:
        assert b"DeletionCutover" in archive.extractfile("crds/deletioncutovers.yaml").read()


def test_flux_would_restore_the_replicas_unless_the_workload_is_annotated(scenario, tmp_path):
    s, repository = scenario, tmp_path / "repository"
    exported = yaml.safe_load_all(run(tool("flux"), "install", "--export").stdout)
    name = "kustomizations.kustomize.toolkit.fluxcd.io"
    s.api.apply(next(body for body in exported if body and body["metadata"]["name"] == name))
    s.wait("CustomResourceDefinition", lambda crd: condition(crd, "Established"), name)
    source = {"kind": "GitRepository", "name": "app"}
    spec = {"interval": "1m", "prune": True, "sourceRef": source, "targetNamespace": s.namespace}
    s.api.create(manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "app", spec=spec))
    repository.mkdir()
    (repository / "worker.yaml").write_text(yaml.safe_dump(s.old_deployment(replicas=1)))
    s.kubectl("apply", "--server-side", "--field-manager=kustomize-controller", "-f", repository)
    cut_over(s)

    def would_restore_replicas():
        diff = ["diff", "kustomization", "app", "--path", repository, "--namespace", s.namespace]
        result = s.run(tool("flux"), *diff, check=False)
        assert result.returncode in (0, 1), result.stderr
        return "spec.replicas" in result.stdout

    reader, (annotate, undo) = Reader(s, tmp_path), docs.commands("gitops.md", "Flux")
    assert would_restore_replicas()
    reader.run(annotate)
    assert not would_restore_replicas()
    reader.run(undo)
    assert would_restore_replicas()


def helm_upgrade(s, helm, chart, *options, **worker):
    (chart / "templates").mkdir(exist_ok=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
    (chart / "templates/worker.yaml").write_text(yaml.safe_dump(s.old_deployment(**worker)))
    s.run(tool(helm), "upgrade", "--install", "app", chart, *options)


@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_an_applications_helm_upgrade_starts_no_old_worker(scenario, helm, tmp_path):
    s, upgrade = scenario, partial(helm_upgrade, scenario, helm, tmp_path)
    upgrade(replicas=1)
    cut_over(s)

    upgrade(replicas=1)
    assert "last set by helm" in steps.wait_warning(s)["message"]
    assert s.api.list("Pod", OLD) == []
    upgrade(replicas=0)
    s.wait_status(lambda status: not status["warnings"])


def test_helm_4_conflicts_over_what_a_hand_back_has_set(scenario, tmp_path):
    s, upgrade = scenario, partial(helm_upgrade, scenario, "helm4", tmp_path)
    upgrade(replicas=1)
    workloads = [{"kind": "Deployment", "name": "worker", "allowWithEnv": steps.IDLE}]
    cut_over(s, oldWorkers={"workloads": workloads})
    handed_back = uids(s.wait_pods(OLD, 1))

    upgrade(replicas=1)
    assert "last set by helm" in steps.wait_warning(s)["message"]
    upgrade(replicas=1, env=steps.IDLE)
    with pytest.raises(CommandFailed, match=r'(?s)"deletion-cutover".*replicas'):
        upgrade(replicas=2, env=steps.IDLE)
    upgrade("--force-conflicts", replicas=2, env=steps.IDLE)
    assert uids(s.wait_pods(OLD, 2)) > handed_back
