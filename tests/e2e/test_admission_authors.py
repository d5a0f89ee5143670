"""An author gets nothing from the operator that they could not do alone."""

import pytest
import yaml

from hack.cluster.shell import wait_for
from hack.manifests import MANIFESTS
from tests.support.policies import denial, install_without_operator, refusal

pytestmark = pytest.mark.xdist_group("authors")

ROLLOUT = {"group": "argoproj.io", "kind": "Rollout", "resource": "rollouts"}
RIGHTS = {
    "secret": {
        "apiGroups": [""],
        "resources": ["secrets"],
        "resourceNames": ["app-db"],
        "verbs": ["get"],
    },
    "scale": {"apiGroups": ["apps"], "resources": ["deployments/scale"], "verbs": ["patch"]},
    "deploy": {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["create"]},
}


@pytest.fixture(scope="module")
def s(stage):
    with stage.scenario("c18", operator=False, values={"extraWorkloadKinds": [ROLLOUT]}) as s:
        install_without_operator(s)
        yield s


def author(s, name, *rights):
    """Granted in this order, so that once the user can list cutovers every right has landed."""
    s.grant(name, rules=list(rights))
    s.grant(name, f"{s.operator.name}-author")
    api = s.api.acting_as(name)
    wait_for(lambda: not refusal(api.list, "DeletionCutover"), "the role", interval=0.1)
    return api


@pytest.fixture(scope="module")
def able(s):
    return author(s, "able", *RIGHTS.values())


def naming(s, *workloads):
    return s.cutover(oldWorkers={"workloads": list(workloads)})


@pytest.mark.parametrize(
    ("lacking", "message"),
    [
        ("secret", "spec.database.secretKeyRef: no-secret cannot get Secret/app-db"),
        ("scale", "needs the right to patch deployments/scale"),
        ("deploy", "needs the right to create deployments"),
    ],
)
def test_c18_an_author_who_lacks_one_right_is_denied(s, lacking, message):
    api = author(s, f"no-{lacking}", *(rule for key, rule in RIGHTS.items() if key != lacking))
    assert message in denial(api, s.cutover())


@pytest.mark.parametrize("field", ["secretKeyRef", "caSecretKeyRef", "migrationSecretKeyRef"])
def test_c18_an_edit_is_checked_like_a_creation(s, able, field):
    name = able.create(s.cutover(field.lower()))["metadata"]["name"]
    change = {"spec": {"database": {field: {"name": "root-login", "key": "URL"}}}}
    message = refusal(able.patch, "DeletionCutover", name, change)
    assert f"spec.database.{field}: able cannot get Secret/root-login" in message

    s.api.patch("DeletionCutover", name, change)
    able.patch("DeletionCutover", name, {"metadata": {"labels": {"team": "platform"}}})
    image = {"spec": {"newWorkers": {"image": "prints-its-environment:1"}}}
    assert "cannot get Secret/root-login" in refusal(able.patch, "DeletionCutover", name, image)


@pytest.mark.parametrize(
    ("workload", "right"),
    [
        ({"kind": "StatefulSet"}, "patch statefulsets/scale"),
        ({"kind": "StatefulSet", "apiVersion": "apps/v1"}, "patch statefulsets/scale"),
        ({"kind": "DaemonSet"}, "patch daemonsets"),
        ({"kind": "CronJob"}, "patch cronjobs"),
        ({"kind": "Pod", "apiVersion": "v1"}, "delete pods"),
        ({"kind": "Rollout", "apiVersion": "argoproj.io/v1alpha1"}, "patch rollouts/scale"),
    ],
)
def test_c18_each_kind_needs_its_own_right(s, able, workload, right):
    cutover = naming(s, {"kind": "Deployment", "name": "worker"}, workload | {"name": "other"})
    assert f"needs the right to {right} in" in denial(able, cutover)
    assert denial(s.api, cutover) is None


@pytest.mark.parametrize(
    "workload", [{"kind": "Deploymnet"}, {"kind": "Deployment", "apiVersion": "example.com/v1"}]
)
def test_c18_a_kind_that_cannot_be_checked_is_denied(s, workload):
    message = denial(s.api, naming(s, workload | {"name": "worker"}))
    assert f"the kind of {workload['kind']}/worker is unknown" in message


def test_the_largest_cutover_fits_the_policy_budget(s):
    kinds = ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "DaemonSet"]
    kinds += ["CronJob", "Job", "Pod"]
    cutover = naming(s, *({"kind": k, "name": f"{'w' * 200}-{n}"} for k in kinds for n in range(8)))
    database = cutover["spec"]["database"]
    database |= dict.fromkeys(["caSecretKeyRef", "migrationSecretKeyRef"], database["secretKeyRef"])
    assert denial(s.api, cutover) is None


@pytest.mark.parametrize("name", ["cutover.yaml", "cutover-full.yaml"])
def test_the_examples_are_accepted(s, name):
    assert denial(s.api, yaml.safe_load((MANIFESTS / "examples" / name).read_text())) is None
