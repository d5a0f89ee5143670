from base64 import b64encode

import pytest

from cutover_operator.cluster import lookup, scaffold, templates
from cutover_operator.errors import Failure
from cutover_operator.resources.spec import WorkloadRef
from tests.unit.cli.samples import cutover

URL = {"name": "DATABASE_URL", "valueFrom": {"secretKeyRef": {"name": "db", "key": "url"}}}
NESTED_MOUNTS = [
    {"name": "data", "mountPath": "/data"},
    {"name": "big", "mountPath": "/data/artifacts/big"},
]
STORED = {
    ("secrets", "app"): {"DATABASE_URL": "", "ARTIFACT_STORAGE_ROOT": b64encode(b"/data/s")},
    ("secrets", "short"): {"URL": ""},
    ("configmaps", "settings"): {"ARTIFACT_STORAGE_ROOT": "/data/c/"},
}


def read(resource, name):
    return STORED.get((resource, name), {})


def root(path):
    return {"name": "ARTIFACT_STORAGE_ROOT", "value": path}


def workload(name="worker", claim="files", pod=None, mount=None, **container):
    mounts = [{"name": "data", "mountPath": "/data"} | (mount or {})]
    spec = {
        "containers": [
            {"name": "proxy", "image": "proxy"},
            {"name": "app", "image": "app", "env": [URL], "volumeMounts": mounts} | container,
        ],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
    }
    return lookup.Workload(WorkloadRef(kind="Deployment", name=name), spec | (pod or {}))


def setup_of(*old, **choices):
    return scaffold.shared_setup(list(old), scaffold.Choices("new", [], **choices), read)


def new_pod(old):
    manifest = scaffold.build("app", [old], [], setup_of(old), scaffold.Choices("new", []))
    return templates.pod_template(cutover(spec=manifest["spec"]))["spec"]


@pytest.mark.parametrize(
    ("old", "sub_path"),
    [
        (workload(), "artifacts"),
        (workload(env=[URL, root("/data/")]), None),
        (workload(env=[URL, root("/x"), root("/data//a/b")], mount={"subPath": "s"}), "s/a/b"),
        (workload(envFrom=[{"configMapRef": {"name": "settings"}}]), "c"),
        (workload(env=[], envFrom=[{"secretRef": {"name": "app"}}]), "s"),
    ],
)
def test_new_workers_mount_the_very_folder_that_old_ones_delete_from(old, sub_path):
    pod = new_pod(old)
    assert pod["volumes"][0]["persistentVolumeClaim"] == {"claimName": "files"}
    assert pod["containers"][0]["volumeMounts"][0].get("subPath") == sub_path


@pytest.mark.parametrize(
    ("container", "choices", "expected"),
    [
        ({"envFrom": [{"secretRef": {"name": "app"}}]}, {}, "db:url"),
        ({"env": [], "envFrom": [{"secretRef": {"name": "app"}}]}, {}, "app:DATABASE_URL"),
        (
            {"env": [], "envFrom": [{"secretRef": {"name": "short"}, "prefix": "DATABASE_"}]},
            {},
            "short:URL",
        ),
        ({}, {"secret": "other"}, "other:DATABASE_URL"),
        ({"env": []}, {"secret": "other:dsn"}, "other:dsn"),
    ],
)
def test_the_secret_is_the_one_that_the_kubelet_would_use(container, choices, expected):
    assert ":".join(setup_of(workload(**container), **choices).secret.values()) == expected


def test_new_workers_keep_the_user_and_placement_but_never_an_fs_group():
    carried = {"imagePullSecrets": [{"name": "pull"}], "nodeSelector": {"disk": "nfs"}}
    identity = {"securityContext": {"runAsUser": 1, "runAsGroup": 2, "fsGroup": 3}}
    pod = new_pod(workload(pod=carried | identity, securityContext={"runAsUser": 7}))
    context = pod["securityContext"]
    assert (context["runAsUser"], context["runAsGroup"]) == (7, 2)
    assert context["supplementalGroups"] == [3]
    assert "fsGroup" not in context
    assert carried.items() <= pod.items()


def test_an_old_worker_that_is_root_gives_a_pod_that_can_start():
    assert not new_pod(workload(securityContext={"runAsUser": 0}))["securityContext"][
        "runAsNonRoot"
    ]


@pytest.mark.parametrize(
    ("old", "advice"),
    [
        ([workload(env=[{"name": "DATABASE_URL", "value": "postgres://s3cret"}])], "--secret"),
        ([workload(env=[URL, root("/database")])], "--storage-root"),
        ([workload(mount={"readOnly": True})], "writable"),
        ([workload(pod={"volumes": []})], "shared"),
        ([workload(volumeMounts=NESTED_MOUNTS)], "another mount below"),
        ([workload(), workload("sweeper", claim="other")], "differ in their volume"),
    ],
)
def test_what_cannot_be_drafted_is_refused_with_advice(old, advice):
    with pytest.raises(Failure, match=advice) as refusal:
        setup_of(*old)
    assert "s3cret" not in str(refusal.value)


def test_a_writer_that_looks_like_the_old_worker_is_pointed_out():
    others = [workload("twin"), workload("web", args=["serve"])]
    doubts = [line for line in scaffold.cautions(setup_of(workload()), others) if "?" in line]
    assert [line.split()[0] for line in doubts] == ["Deployment/twin"]


@pytest.mark.parametrize(
    ("typed", "kind"),
    [
        *((name, "Deployment") for name in ("deploy", "Deployment", "deployments.v1.apps")),
        ("statefulset.apps", "StatefulSet"),
        ("cj", "CronJob"),
        ("pods", "Pod"),
        ("statefulsets.apps.kruise.io", None),
    ],
)
def test_kinds_are_named_as_for_kubectl(typed, kind):
    assert getattr(lookup.built_in(typed), "name", None) == kind


def test_the_migrator_can_have_a_secret_of_its_own():
    choices = scaffold.Choices("new", [], migration_secret="logins:migrator")
    manifest = scaffold.build("app", [workload()], [], setup_of(workload()), choices)
    assert manifest["spec"]["database"] == {
        "secretKeyRef": {"name": "db", "key": "url"},
        "migrationSecretKeyRef": {"name": "logins", "key": "migrator"},
    }
