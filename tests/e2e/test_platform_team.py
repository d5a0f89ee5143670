"""A team with only the docs installs, cuts over, is paged, recovers, upgrades and uninstalls.

The tests tell one story, in order, on one installation.
"""

import json
import re
from urllib.parse import urldefrag

import psycopg
import pytest
import urllib3

from cutover_operator import names
from hack.cluster.shell import wait_for
from hack.manifests import CHART
from tests.e2e import steps
from tests.e2e.evidence import (
    NEW_WORKERS,
    assert_in_order,
    heartbeats,
    held_pods,
    name_of,
    uids,
    unresolved_fences,
    wait_erased,
)
from tests.e2e.leaks import (
    PASSWORD,
    PATH,
    TENANT,
    everything_shown,
    kill_workers_mid_batch,
    plant,
    use_marked_login,
)
from tests.support import docs, markdown, published, seed
from tests.support.helm import helm_installation
from tests.support.policies import denial, old_pod
from tests.support.prometheus import prometheus_for

pytestmark = pytest.mark.xdist_group("platform-team")


@pytest.fixture(scope="module")
def s(stage, tmp_path_factory):
    with (
        stage.scenario("team", operator=False) as s,
        helm_installation(s, tmp_path_factory.mktemp("reader"), "helm4") as s.reader,
    ):
        use_marked_login(s)
        s.old_pods = steps.start_old(s)
        s.seed(jobs=0, live=5)
        s.reader.hands_back = False
        s.reader.follow_quick_start()
        s.transcript = []
        yield s


@pytest.fixture(scope="module")
def prometheus(s, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    with prometheus_for(s, folder, fenceAgeSeconds=5) as prometheus:
        yield prometheus


def assert_old_workers_stay_out(s):
    """Ship a revision and roll it back, with replicas restored as a Git sync would."""
    before = heartbeats(s)
    s.api.delete("Event", None)
    revision = {"metadata": {"annotations": {"revision": str(len(s.api.list("ReplicaSet")))}}}
    s.api.patch("Deployment", "worker", {"spec": {"replicas": 0, "template": revision}})
    s.wait(
        "Deployment",
        lambda d: d["status"]["observedGeneration"] == d["metadata"]["generation"],
        "worker",
    )
    s.kubectl("rollout", "undo", "deployment/worker")
    s.kubectl("scale", "deployment/worker", "--replicas=1")
    s.wait("Event", lambda event: "Deployment/worker is locked out" in event.get("message", ""))
    assert not s.api.list("Pod", {"app": "worker"})
    assert heartbeats(s) == before


def assert_paged_with_a_runbook(s, prometheus, name):
    alert = wait_for(lambda: prometheus.delivered().get(name), f"{name} to reach Alertmanager")
    assert f"{s.namespace}/artifacts" in alert["annotations"]["summary"]
    link = urldefrag(alert["annotations"]["runbook_url"])
    with published.served(s.stage.release.folder):
        page = urllib3.request("GET", link.url)
    assert page.status == 200
    assert link.fragment == name.lower()
    assert link.fragment in markdown.anchors(page.data.decode())


def test_the_docs_lead_from_helm_install_to_active(s):
    for namespace in s.namespace, s.operator.namespace:
        labels = s.api.get("Namespace", namespace)["metadata"]["labels"]
        assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    assert s.status()["phase"] == "Active"
    assert_in_order(s, s.old_pods)
    wait_erased(s.seed("globex", jobs=20))


def test_a_killed_worker_pages_and_the_runbook_recovers(s, prometheus):
    wait_for(lambda: len(prometheus.query("unlink_fences_unresolved")) == 3, "three exporters")
    assert prometheus.firing() == []
    kill_workers_mid_batch(s)
    prometheus.wait_firing("UnlinkFenceTooOld")
    with psycopg.connect(s.url) as app, pytest.raises(psycopg.Error) as refusal:
        seed.add_hold(app, TENANT)
    assert refusal.value.sqlstate == "B4401"
    prometheus.wait_firing("UnlinkFenceTooOld", "LegalHoldRefused")
    for labels in prometheus.firing():
        assert (labels["namespace"], labels["cutover"]) == (s.namespace, "artifacts")
    for name in "UnlinkFenceTooOld", "LegalHoldRefused":
        assert_paged_with_a_runbook(s, prometheus, name)

    s.transcript += s.reader.settle_stopped_workers()
    assert unresolved_fences(s) == []
    assert s.sql("select count(*) from artifact_unlink_fences where outcome = 'missing'") == [(10,)]
    prometheus.wait_firing("LegalHoldRefused")

    s.reader.variables["TENANT"] = TENANT
    waiting, _ = s.reader.follow("runbook.md", "LegalHoldRefused", "responder")
    assert TENANT in waiting
    holds = s.sql("select tenant_id, created_by from legal_holds where active")
    assert holds == [(TENANT, "responder")]
    prometheus.wait_firing()
    s.sql("update legal_holds set active = false")


def test_every_dashboard_query_returns_data(s, prometheus):
    dashboard = json.loads((CHART / "files/dashboard.json").read_text())
    variables = {"$namespace": s.namespace, "$cutover": "artifacts", "$__rate_interval": "1m"}

    def filled(query):
        return re.sub(r"\$\w+", lambda match: variables[match[0]], query)

    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        values = prometheus.get(f"label/{label}/values", **{"match[]": filled(series)})
        assert values == [variables[f"${label}"]]

    queries = [filled(t["expr"]) for panel in dashboard["panels"] for t in panel["targets"]]

    def without_data():
        return [query for query in queries if not prometheus.query(query)]

    steps.edit(s, newWorkers={"image": s.stage.old_image})
    try:
        wait_for(lambda: not without_data(), "every panel to have data", timeout=90, interval=2)
    finally:
        assert without_data() == []
        steps.edit(s, newWorkers={"image": s.stage.image})


def test_no_tenant_path_or_password_is_shown_anywhere(s, prometheus):
    [directory] = plant(s, 1, as_directories=True)
    wait_for(lambda: s.sql("select from artifact_deletion_jobs where status = 'dead_letter'"), "it")
    assert directory.is_dir()
    host = f"{s.cluster.host_address}:{s.stage.postgres.port}"
    for url in [
        f"postgresql://nobody:{PASSWORD}@{host}/{s.database}",
        f"postgresql://nobody:{PASSWORD}%zz@{host}/{s.database}",
        f"postgresql://nobody:x/{PASSWORD}@{host}/{s.database}",
        f"postgresql://nobody@{host}/{s.database}?password={PASSWORD}&sslmode={PASSWORD}",
    ]:
        steps.point_secret_at(s, url)
        s.api.patch("DeletionCutover", "artifacts", {"metadata": {"annotations": {"wake": "1"}}})
        blocked = s.wait_status(lambda status: "Secret/app-db" in str(status["blockers"]))
        s.transcript.append(json.dumps(blocked))
        steps.point_secret_at(s, s.pod_url)
        s.api.patch("DeletionCutover", "artifacts", {"metadata": {"annotations": {"wake": "0"}}})
        steps.wait_ready(s)

    shown = everything_shown(s, prometheus) | {"commands": "\n".join(s.transcript)}
    assert "settlement_delayed" in shown["logs"]
    assert "job_failed" in shown["logs"]
    assert "Secret/app-db" in shown["events"]
    for source, text in shown.items():
        assert text, source
        for secret in TENANT, PATH, PASSWORD:
            assert secret not in text.lower(), source


def test_c13_neither_a_rollback_nor_the_old_image_as_new_runs_an_old_worker(s):
    assert_old_workers_stay_out(s)
    workers = uids(s.wait_pods(NEW_WORKERS, 2))
    steps.edit(s, newWorkers={"image": s.stage.old_image})
    steps.wait_blocked(s, "OldImageAsNew", "Deployment/worker")
    assert uids(s.api.list("Pod", NEW_WORKERS)) == workers
    assert s.stage.old_image not in str(s.api.get("Deployment", names.workers_name("artifacts")))


def test_c13_an_upgrade_then_an_uninstall_leave_nothing_stuck_and_lose_no_fence(s):
    s.reader.follow("upgrade.md", "Upgrade with Helm")
    s.reader.follow("upgrade.md", "Replace the workers")
    steps.wait_ready(s)
    kill_workers_mid_batch(s)
    fences = sorted(unresolved_fences(s))

    s.reader.follow("uninstall.md", "With Helm")
    s.operator.api.wait_all("Pod", lambda pods: not pods, labels=s.operator.labels)
    wait_erased(s.seed("initech", jobs=5))
    kept = s.api.list(
        "ValidatingAdmissionPolicyBinding", {"app.kubernetes.io/instance": s.namespace}
    )
    assert {name_of(each) for each in kept} == {
        f"{s.namespace}-{p}" for p in ("guard", f"old-workers-{s.namespace}")
    }

    delete_cutover, retire_lock = docs.blocks("uninstall.md", "Remove the rest")
    for command in delete_cutover:
        s.reader.run(command)
    assert "security-officer" in (s.reader.folder / "cutover-evidence.md").read_text()
    s.wait_gone("Pod", labels=NEW_WORKERS)
    assert_old_workers_stay_out(s)
    s.api.create(old_pod(s, "web", env={"ARTIFACT_STORAGE_ROOT": ""}))
    assert not held_pods(s.wait_pods({"app": "web"}, 1))

    for command in retire_lock:
        s.reader.run(command)
    for kind in "DeletionCutover", "LimitRange", "Deployment", "Job", "NetworkPolicy":
        assert s.api.list(kind) == []
    for kind in "ClusterRole", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding":
        assert s.api.list(kind, {"app.kubernetes.io/instance": s.namespace}) == []
    assert denial(s.api, old_pod(s, "another")) is None
    assert sorted(unresolved_fences(s)) == fences
