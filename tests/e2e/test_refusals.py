"""Whatever can fail does so before any old worker stops."""

import json

import psycopg
import pytest

from hack.cluster.api import ApiError, condition
from hack.cluster.shell import wait_for
from tests.e2e import evidence, steps
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.xdist_group("refusals")


@pytest.fixture(scope="module")
def shared(stage):
    with stage.scenario("refusals") as scenario:
        scenario.seed(jobs=1, live=3)
        yield scenario, steps.start_old(scenario)


@pytest.fixture
def scenario(shared):
    scenario, _ = shared
    yield scenario
    scenario.api.discard("DeletionCutover", "artifacts")
    scenario.wait_gone("DeletionCutover")
    steps.point_secret_at(scenario, scenario.pod_url)


@pytest.fixture
def old_pods(shared):
    return shared[1]


def test_kubectl_apply_names_a_mistyped_field(scenario):
    cutover = scenario.cutover(newWorkers={"replica": 3})
    result = scenario.kubectl("apply", "-f-", input=json.dumps(cutover), check=False)
    assert result.returncode == 1
    assert "spec.newWorkers.replica" in result.stderr
    assert not scenario.api.list("DeletionCutover")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("spec", None),
        ("spec.database.secretKeyRef.key", None),
        ("spec.storage.claimName", None),
        ("spec.storage.claimName", "Not a name"),
        ("spec.oldWorkers.externalHosts", None),
        ("spec.oldWorkers.workloads", "worker"),
        ("spec.oldWorkers.workloads", [{"kind": "deployment", "name": "worker"}]),
        ("spec.newWorkers.image", ""),
        ("spec.newWorkers.replicas", -1),
        ("spec.newWorkers.replicas", "two"),
    ],
    ids=str,
)
def test_an_incomplete_or_wrong_cutover_is_refused_naming_the_field(scenario, field, value):
    cutover = parent = scenario.cutover()
    *path, last = field.split(".")
    for part in path:
        parent = parent[part]
    if value is None:
        del parent[last]
    else:
        parent[last] = value
    with pytest.raises(ApiError) as refusal:
        scenario.api.create(cutover)
    assert refusal.value.status == 422
    assert field in refusal.value.message


def test_a_missing_secret_workload_or_claim_blocks_and_changes_nothing(scenario, old_pods):
    good = scenario.cutover()["spec"]
    scenario.api.create(
        scenario.cutover(
            database={"secretKeyRef": {"name": "no-secret", "key": "DATABASE_URL"}},
            storage={"claimName": "no-claim"},
            oldWorkers={"workloads": [{"kind": "Deployment", "name": "no-workload"}]},
        )
    )
    steps.wait_blocked(scenario, "SecretMissing", "Secret/no-secret")
    steps.wait_blocked(scenario, "ClaimMissing", "PersistentVolumeClaim/no-claim")
    steps.wait_blocked(scenario, "WorkloadMissing", "Deployment/no-workload")
    assert condition(scenario.api.get("DeletionCutover", "artifacts"), "Stalled")

    steps.edit(scenario, database={"secretKeyRef": {"name": "app-db", "key": "NO_KEY"}})
    steps.wait_blocked(scenario, "SecretMissing", "NO_KEY")

    # With only the claim missing there is a plan to sign, and signing it opens nothing.
    steps.edit(scenario, database=good["database"], oldWorkers=good["oldWorkers"])
    scenario.approve()
    wait_blocked_only_by(scenario, "ClaimMissing")
    evidence.assert_unchanged(scenario, old_pods)


def test_d24_what_the_server_cannot_do_blocks_before_anyone_signs(scenario):
    scenario.sql("revoke execute on function sha256 from public")
    scenario.api.create(scenario.cutover())
    steps.wait_blocked(scenario, "DatabaseRefused", "function sha256")
    assert scenario.status()["phase"] == "AwaitingApproval"

    scenario.sql("grant execute on function sha256 to public")
    wait_blocked_only_by(scenario, "SignoffMissing", "SignoffMissing")


def test_c14_a_database_that_is_down_blocks(scenario, old_pods):
    # An old worker dies with its connection, so the port is closed to the cutover alone.
    port = f":{scenario.stage.postgres.port}/"
    steps.point_secret_at(scenario, scenario.pod_url.replace(port, ":1/"))
    scenario.api.create(scenario.cutover())
    steps.wait_blocked(scenario, "DatabaseUnavailable", "Secret/app-db")
    evidence.assert_still_working(scenario, old_pods)


def test_c19_behind_a_proxy_sidecar_the_blocker_names_the_way(scenario):
    steps.point_secret_at(scenario, "postgresql://owner@localhost:1/app")
    scenario.api.create(scenario.cutover())
    steps.wait_blocked(scenario, "DatabaseUnavailable", "migrationSecretKeyRef")


def test_c14_a_wrong_login_blocks(scenario, old_pods):
    steps.point_secret_at(scenario, scenario.pod_url.replace(PASSWORD, "mistyped-secret"))
    scenario.api.create(scenario.cutover())
    steps.wait_blocked(scenario, "DatabaseRefused", "login")
    assert "mistyped-secret" not in json.dumps(scenario.status()) + scenario.operator.logs()
    evidence.assert_still_working(scenario, old_pods)


def test_a_url_cannot_make_the_operator_read_its_own_files(scenario):
    steps.point_secret_at(scenario, f"{scenario.pod_url}?sslrootcert=/etc/hostname")
    scenario.api.create(scenario.cutover())
    steps.wait_blocked(scenario, "DatabaseRefused", "sslrootcert")


def test_c14_a_new_image_that_cannot_be_pulled_blocks(scenario, old_pods):
    image = "127.0.0.1:1/deletion-cutover:absent"
    scenario.api.create(scenario.cutover(newWorkers={"image": image}))
    scenario.approve()
    steps.wait_blocked(scenario, "PreflightFailed", "ImagePull")
    assert scenario.status()["phase"] == "AwaitingApproval"
    plan = scenario.run("cutover", "plan", "artifacts", check=False)
    assert (plan.returncode, "Preflight: Failed" in plan.stdout) == (1, True)
    sign = "cutover", "sign", "artifacts", "release", "--yes"
    assert "checks have not passed" in scenario.run(*sign, check=False).stderr
    evidence.assert_still_working(scenario, old_pods)
    assert scenario.sql("select to_regnamespace('deletion_cutover')") == [(None,)]


def test_c14_a_new_image_that_cannot_write_the_volume_blocks(scenario, old_pods):
    mount = {"name": "artifacts", "readOnly": True}
    overlay = {"spec": {"containers": [{"name": "worker", "volumeMounts": [mount]}]}}
    steps.begin(scenario, overlay=overlay)
    steps.wait_blocked(scenario, "PreflightFailed", "VolumeNotWritable")
    assert condition(scenario.api.get("DeletionCutover", "artifacts"), "Stalled")
    evidence.assert_still_working(scenario, old_pods)


def test_c23_an_abort_takes_effect_while_an_index_builds(scenario, old_pods):
    building = "select from pg_stat_progress_create_index where datname = current_database()"
    # A concurrent build waits for every transaction that could write its table.
    with psycopg.connect(scenario.url) as application:
        application.execute("lock table artifacts in row exclusive mode")
        steps.begin(scenario)
        wait_for(lambda: scenario.sql(f"{building} and relid = 'artifacts'::regclass"), "the build")
        scenario.sign("Abort")
        scenario.wait_phase("Aborted")
        wait_for(lambda: not scenario.sql(building), "the build to be cancelled")
    evidence.assert_still_working(scenario, old_pods)


def test_c15_a_secret_pointed_elsewhere_before_the_gate_blocks(scenario, old_pods):
    steps.begin(scenario, overlay=steps.UNSCHEDULED)
    scenario.wait_status(lambda status: status["prepared"])
    with steps.other_database(scenario):
        steps.finish_preparing(scenario)
        steps.wait_blocked(scenario, "DatabaseChanged", "Secret/app-db")
        evidence.assert_still_working(scenario, old_pods)
        steps.edit(scenario, newWorkers={"podTemplate": steps.UNSCHEDULED})


def wait_blocked_only_by(scenario, *reasons):
    scenario.wait_status(lambda status: tuple(b["reason"] for b in status["blockers"]) == reasons)
