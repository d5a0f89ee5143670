from cutover_operator.cluster import templates
from tests.unit.operator import builders


def with_overlay(**overlay):
    return builders.cutover(newWorkers={"podTemplate": overlay})


def worker(template):
    return template["spec"]["containers"][0]


def env(template):
    return {each["name"]: each for each in worker(template)["env"]}


def test_the_defaults_are_restricted_and_own_no_file():
    template = templates.pod_template(builders.cutover())

    assert template["spec"]["securityContext"]["runAsNonRoot"]
    assert not {"fsGroup", "runAsUser"} & template["spec"]["securityContext"].keys()
    assert worker(template)["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert not template["spec"]["automountServiceAccountToken"]


def test_an_overlay_changes_what_it_names_and_keeps_the_rest():
    container = {
        "name": "worker",
        "volumeMounts": [{"name": "artifacts", "subPath": "files"}],
        "env": [{"name": "POD_NAME", "value": "fixed"}, {"name": "EXTRA", "value": "1"}],
    }
    spec = {"securityContext": {"runAsUser": 7}, "containers": [{"name": "proxy"}, container]}

    template = templates.pod_template(with_overlay(metadata={"labels": {"team": "a"}}, spec=spec))

    assert template["metadata"]["labels"]["team"] == "a"
    assert template["spec"]["securityContext"]["runAsUser"] == 7
    assert template["spec"]["securityContext"]["runAsNonRoot"]
    assert [each["name"] for each in template["spec"]["containers"]] == ["worker", "proxy"]
    assert worker(template)["volumeMounts"] == [
        {"name": "artifacts", "mountPath": "/data/artifacts", "subPath": "files"}
    ]
    assert env(template)["POD_NAME"] == {"name": "POD_NAME", "value": "fixed"}
    assert {"DATABASE_URL", "EXTRA"} <= env(template).keys()


def test_an_overlay_cannot_change_the_program_or_our_labels():
    container = {"name": "worker", "image": "old:1", "command": ["node"], "args": ["worker.mjs"]}
    labels = {"deletioncutover.io/role": "web"}

    template = templates.pod_template(
        with_overlay(metadata={"labels": labels}, spec={"containers": [container]})
    )

    assert template == templates.pod_template(builders.cutover())


def test_only_a_one_off_pod_that_asks_gets_the_migration_login():
    owner = {"name": "owner", "key": "URL"}
    cutover = builders.cutover(database={"migrationSecretKeyRef": owner})

    def secret(template):
        return env(template)["DATABASE_URL"]["valueFrom"]["secretKeyRef"]["name"]

    toolbox = templates.one_off_template(cutover, "toolbox", ["sleep"], migration_login=True)
    assert secret(toolbox) == "owner"
    assert secret(templates.pod_template(cutover)) == "app-db"
    assert secret(templates.preflight_job(cutover, None)["spec"]["template"]) == "app-db"


def test_preflight_runs_the_workers_template_on_the_volumes_node():
    cutover = with_overlay(spec={"imagePullSecrets": [{"name": "registry"}]})

    template = templates.preflight_job(cutover, "node-a")["spec"]["template"]

    assert template["spec"]["imagePullSecrets"] == [{"name": "registry"}]
    assert worker(template)["command"][:3] == ["unlink-worker", "preflight", "--json"]
    assert not {"args", "readinessProbe", "livenessProbe"} & worker(template).keys()
    assert "node-a" in str(template["spec"]["affinity"]["nodeAffinity"])


def test_scaling_rolls_the_deployment_but_repeats_no_preflight():
    before, after = builders.cutover(), builders.cutover(newWorkers={"replicas": 5})

    assert templates.workers_revision(before) != templates.workers_revision(after)
    assert templates.preflight_revision(before) == templates.preflight_revision(after)
