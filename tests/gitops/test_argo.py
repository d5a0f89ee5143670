"""Argo CD installs the release's chart, and manages an application through its cutover."""

import tarfile
from contextlib import contextmanager

import pytest
import yaml

from cutover_operator.cluster import dry_runs
from hack.release import files
from tests.e2e import evidence, steps
from tests.gitops.argo import argo_cd
from tests.support import docs
from tests.support.helm import remove_policies
from tests.support.policies import as_operator, wait_enforced
from tests.support.scenario import manifests

pytestmark = pytest.mark.timeout(1200)

OLD = {"app": "worker"}


@pytest.fixture(scope="module")
def application(cluster, tmp_path_factory):
    with argo_cd(cluster, tmp_path_factory.mktemp("argo")) as application:
        yield application


@contextmanager
def installed(stage, application):
    with stage.scenario("argo", operator=False) as s:
        operator, app = application(s.operator.name), application(f"{s.namespace}-app")
        with tarfile.open(stage.release.folder / files.CHART) as chart:
            chart.extractall(operator.folder, filter="data")
        operator.commit()
        source = {"helm": {"valuesObject": {"watchNamespaces": [s.namespace]}}}
        operator.create(s.operator.namespace, files.NAME, {"spec": {"source": source}})
        try:
            operator.wait_settled()
            wait_enforced(as_operator(s), dry_runs.guard_probe())
            yield s, operator, app
        finally:
            for each in app, operator:
                each.abandon()
            s.operator.api.discard("Deployment", s.operator.name)
            remove_policies(s.api, s.operator.name)


def old_workload(s, replicas=1, **options):
    return manifests.deployment("worker", replicas, steps.old_template(s, **options))


def exempt_from_pruning(cutover):
    [exemption] = docs.fenced("gitops.md", "yaml", "What goes in Git")
    cutover["metadata"] |= yaml.safe_load(exemption)["metadata"]
    return cutover


def health_of_cutover(status):
    cutovers = (each for each in status["resources"] if each["kind"] == "DeletionCutover")
    return next(cutovers, {})["health"]["status"]


def test_with_the_settings_a_later_wave_waits_and_the_hand_back_stays(stage, application):
    with installed(stage, application) as (s, operator, app):
        app.commit(worker=old_workload(s))
        settings, _ = docs.fenced("gitops.md", "yaml", "Argo CD")
        app.create(s.namespace, settings=yaml.safe_load(settings))
        app.wait_settled()
        old_pods = s.wait_pods(OLD, 1)
        evidence.wait_alive(s, old_pods)
        s.seed(jobs=0, live=3)

        workloads = [{"kind": "Deployment", "name": "worker", "allowWithEnv": steps.IDLE}]
        cutover = steps.small_cutover(s, oldWorkers={"workloads": workloads})
        later = manifests.manifest("v1", "ConfigMap", "needs-0104")
        later["metadata"]["annotations"] = {"argocd.argoproj.io/sync-wave": "1"}
        app.commit(cutover=exempt_from_pruning(cutover), later=later)
        steps.wait_checked(s)
        app.wait(lambda status: health_of_cutover(status) == "Suspended", "a wait for signatures")
        assert s.api.find("ConfigMap", "needs-0104") is None
        s.approve()
        assert health_of_cutover(app.wait_settled()) == "Healthy"
        assert s.api.find("ConfigMap", "needs-0104")
        handed_back = s.wait_pods(OLD, 1)
        evidence.assert_in_order(s, old_pods, handed_back)

        def assert_undisturbed():
            app.wait_settled()
            assert evidence.uids(s.api.list("Pod", OLD)) == evidence.uids(handed_back)
            assert len(s.api.list("ReplicaSet", OLD)) == 2
            deployment = s.api.get("Deployment", "worker")
            [container] = deployment["spec"]["template"]["spec"]["containers"]
            assert {"name": "ARTIFACT_STORAGE_ROOT"} in container["env"]
            steps.wait_ready(s)

        # A sync for some other change, and self-heal.
        app.commit(later=later | {"data": {"changed": "yes"}})
        assert_undisturbed()
        s.api.delete("ConfigMap", "needs-0104")
        s.wait("ConfigMap", bool, "needs-0104")
        assert_undisturbed()

        app.commit(worker=old_workload(s, env=steps.IDLE))
        app.wait_settled()
        app.change({"spec": {"ignoreDifferences": None, "syncPolicy": {"syncOptions": None}}})
        app.commit(later=None)
        assert_undisturbed()
        s.wait_gone("ConfigMap", "needs-0104")

        for each in app, operator:
            each.delete()
            each.wait_gone()
        assert s.operator.api.find("Deployment", s.operator.name) is None
        for policy in "guard", f"old-workers-{s.namespace}":
            assert s.api.find("ValidatingAdmissionPolicyBinding", f"{s.operator.name}-{policy}")
        evidence.wait_erased(s.seed("globex", jobs=5))


def stop_half_way(s, app):
    """With no settings, and an old worker that will not end until it is killed."""
    cutover = exempt_from_pruning(steps.small_cutover(s))
    app.commit(worker=old_workload(s, stubborn=True), cutover=cutover)
    s.seed(jobs=0, live=3)
    app.create(s.namespace)
    [pod] = s.wait_pods(OLD, 1)
    evidence.wait_alive(s, [pod])
    s.approve()
    steps.wait_blocked(s, "PodStillRunning", evidence.name_of(pod))
    return pod


def test_with_no_settings_self_heal_starts_no_old_worker(stage, application):
    with installed(stage, application) as (s, _, app):
        pod = stop_half_way(s, app)
        s.wait("Event", lambda event: "Deployment/worker is locked out" in event.get("message", ""))
        steps.kill(s, pod)
        s.wait_phase("Active")
        assert "last set by argocd" in steps.wait_warning(s)["message"]
        evidence.wait_erased(s.seed("globex", jobs=5))
        evidence.assert_in_order(s, [pod])
        assert s.api.list("Pod", OLD) == []

        app.commit(worker=None, cutover=None, rest=manifests.manifest("v1", "ConfigMap", "rest"))
        s.wait_gone("Deployment", "worker")
        app.wait_settled("OutOfSync")
        steps.wait_ready(s)


def test_deleting_the_operators_application_waits_for_the_gate(stage, application):
    with installed(stage, application) as (s, operator, app):
        pod = stop_half_way(s, app)
        operator.delete()
        check = f"{s.operator.name}-no-cutover-in-progress"
        s.operator.api.wait("Job", lambda job: job["status"].get("failed"), check)
        s.operator.wait_ready()

        # Argo CD runs a failed check again by itself.
        steps.kill(s, pod)
        operator.wait_gone()
        assert s.operator.api.find("Deployment", s.operator.name) is None
        evidence.wait_erased(s.seed("globex", jobs=5))
