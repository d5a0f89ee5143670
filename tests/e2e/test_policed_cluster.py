"""A cutover among other people's policies, sidecars and workloads. The tests share it."""

import pytest

from hack.cluster.api import is_ready
from hack.cluster.shell import wait_for
from tests.e2e import evidence, steps
from tests.e2e.evidence import NEW_WORKERS
from tests.support.policies import denial, old_pod
from tests.support.scenario.manifests import deployment, manifest

pytestmark = pytest.mark.xdist_group("policed")

ADMISSION = "admissionregistration.k8s.io/v1"
TEAM = {"team": "storage"}
RULES = {
    "no bare pods": "has(object.metadata.ownerReferences)",
    "pods need a team": "'team' in object.metadata.labels",
    "the cluster assigns uids": "!object.spec.?securityContext.?runAsUser.hasValue()",
}
ASSIGNED_UID = {"podSecurityContext": {"runAsUser": 1000650000}}


@pytest.fixture(scope="module")
def s(stage):
    with stage.scenario("policed", values=ASSIGNED_UID) as s:
        policies = add_policies(s)
        try:
            url = stage.postgres.url(s.database, "owner", s.add_service())
            steps.point_secret_at(s, url)
            s.files = s.seed(jobs=5, live=3)
            start_workloads(s)
            kinds = {"worker": "Deployment", "stuck": "Deployment", "purge": "Job"}
            old = {"workloads": [{"kind": kind, "name": name} for name, kind in kinds.items()]}
            s.api.create(steps.small_cutover(s, overlay=with_sidecar(s), oldWorkers=old))
            s.approve()
            steps.wait_ready(s)
            yield s
        finally:
            for body in policies:
                s.api.discard(body["kind"], body["metadata"]["name"])


def add_policies(s):
    # Before our own in name, so that its denial is the one that the API reports.
    name, pods = (
        f"a-{s.namespace}",
        {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]},
    )
    policy = {
        "matchConstraints": {"resourceRules": [pods | {"operations": ["CREATE"]}]},
        "validations": [{"expression": rule, "message": text} for text, rule in RULES.items()],
    }
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.namespace}}}
    binding = {"policyName": name, "validationActions": ["Deny"], "matchResources": here}
    made = [
        s.api.create(manifest(ADMISSION, "ValidatingAdmissionPolicy", name, spec=policy)),
        s.api.create(manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", name, spec=binding)),
    ]
    wait_for(lambda: denial(s.api, old_pod(s)), "the policy to be enforced")
    return made


def template(s, name):
    made = steps.old_template(s, name, env=steps.IDLE)
    made["metadata"]["labels"] |= TEAM
    return made


def job(name, pod):
    pod["spec"]["restartPolicy"] = "Never"
    return manifest("batch/v1", "Job", name, spec={"template": pod})


def start_workloads(s):
    s.api.create(deployment("worker", 1, template(s, "worker")))
    s.api.create(job("purge", template(s, "purge")))
    stuck = template(s, "stuck")
    stuck["spec"]["initContainers"] = [stuck["spec"]["containers"][0] | {"name": "never-ends"}]
    s.api.create(deployment("stuck", 1, stuck))

    backup = template(s, "worker")
    backup["spec"]["containers"][0] |= {"command": ["true"], "env": [], "volumeMounts": []}
    s.backup = job("backup", backup)
    spec = {"schedule": "@yearly", "jobTemplate": {"spec": s.backup["spec"]}}
    s.api.create(manifest("batch/v1", "CronJob", "backup", spec=spec))

    s.old_pods = [s.wait("Pod", is_ready, labels={"app": name}) for name in ("worker", "purge")]
    s.old_pods.append(s.wait("Pod", bool, labels={"app": "stuck"}))
    evidence.wait_alive(s, s.old_pods)


def with_sidecar(s):
    """It never exits by itself, as one that a mesh injects."""
    sidecar = {
        "name": "mesh",
        "image": s.stage.image,
        "command": ["sh", "-c", "trap exit TERM; sleep infinity & wait"],
        "securityContext": s.old_pod_template()["spec"]["containers"][0]["securityContext"],
    }
    return {"metadata": {"labels": TEAM}, "spec": {"containers": [sidecar]}}


def test_c19_c25_c26_c38_the_cutover_finishes_with_every_proof_and_erases(s):
    proofs = steps.proofs(s.status())
    assert proofs == dict.fromkeys(evidence.uids(s.old_pods), "ContainersTerminated")
    assert max(evidence.heartbeats(s).values()) < evidence.gate_commit(s)
    evidence.wait_erased(s.files)
    s.wait_gone("Job", "artifacts-preflight")
    assert s.wait_pods(NEW_WORKERS | TEAM, 1)


def test_c26_the_toolbox_works(s):
    listed = s.run("cutover", "fences", "list", "artifacts", user="responder")
    assert "No fence is unresolved" in listed.stdout


def test_c33_a_backup_with_the_old_workers_labels_runs(s):
    s.api.create(s.backup)
    s.wait("Job", lambda found: found["status"].get("succeeded"), "backup")
    assert "that can write the volume are denied" in s.run("cutover", "plan", "artifacts").stdout


@pytest.mark.parametrize("name", ["purge", "purge-2"])
def test_c32_an_old_job_that_is_applied_again_gets_no_pod(s, name):
    s.api.discard("Job", name)
    s.wait_gone("Pod", labels={"app": "purge"})
    uid = s.api.create(job(name, template(s, "purge")))["metadata"]["uid"]

    def is_denial(event):
        is_its = event["involvedObject"].get("uid") == uid
        return is_its and "Job/purge is locked out" in event["message"]

    s.wait("Event", is_denial)
    assert not s.api.list("Pod", {"app": "purge"})
