"""The real 0.1.0 operator is upgraded from the release's files, by the documented steps."""

import json
import re
from collections import Counter

import pytest

from cutover_operator.cluster import dry_runs
from hack.cluster import images
from hack.cluster.shell import REPOSITORY, run
from hack.manifests import NAMESPACE, RELEASE
from hack.release.files import VERSION
from tests.db.harness.releases import FIRST_RELEASE
from tests.e2e import evidence, steps
from tests.e2e.evidence import NEW_WORKERS, name_of, uids
from tests.support import docs
from tests.support.docs import Reader
from tests.support.helm import remove_policies, remove_release
from tests.support.policies import as_operator, wait_enforced

pytestmark = pytest.mark.disruptive


@pytest.fixture(scope="module")
def first(stage, tmp_path_factory):
    """Its source tree and its image, which is in the same repository as the new one."""
    source = tmp_path_factory.mktemp("0.1.0")
    run("sh", "-c", f'git archive {FIRST_RELEASE} | tar -x -C "$0"', source, cwd=REPOSITORY)
    yield source, images.of_release(stage.cluster, f"{stage.release.repository}:0.1.0", source)
    apply_crds(stage.cluster, stage.release.folder / "crds.yaml")


@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_an_active_and_a_quiescing_cutover_carry_on_with_their_proofs(stage, first, helm, tmp_path):
    source, old_image = first
    with (
        stage.scenario("was-active", exclusive=True, operator=False) as active,
        stage.scenario("was-quiescing", operator=False) as quiescing,
    ):
        try:
            install_with_helm(active, quiescing, source)
            done_pods, stopped, running = lead_with_first_release(active, quiescing, old_image)
            before = active.status()

            Reader(active, tmp_path, helm).follow("upgrade.md", "Upgrade with Helm")
            for s in active, quiescing:
                Reader(s, tmp_path).follow("upgrade.md", "Replace the workers")

            wait_for_new_workers(active)
            for field in "pods", "signoffs", "gatedAt", "planDigest":
                assert active.status()[field] == before[field]
            assert steps.proofs(before) == dict.fromkeys(uids(done_pods), "ContainersTerminated")
            active.run("cutover", "plan", "artifacts")

            # The new release's SQL and image make a new plan.
            quiescing.wait_status(lambda status: status["plan"]["terms"]["newImage"] == stage.image)
            quiescing.wait_blocker("SignoffMissing")
            assert quiescing.status()["phase"] == "Quiescing"
            quiescing.approve()
            steps.kill(quiescing, running)
            wait_for_new_workers(quiescing)
            proofs = steps.proofs(quiescing.status())
            assert proofs == dict.fromkeys(uids([stopped, running]), "ContainersTerminated")
            evidence.assert_in_order(quiescing, [stopped, running])
        finally:
            remove_release(active)


def test_kustomize_upgrades_from_a_mirror_uninstalls_and_installs_again(stage, first, tmp_path):
    source, old_image = first
    with stage.scenario("kustomize", exclusive=True, operator=False) as s:
        reader, mirror = Reader(s, tmp_path), f"mirror.example.com/{RELEASE}:{VERSION}"
        steps.tag_image(s, mirror)
        [text] = docs.fenced("install.md", "yaml", "Install with kustomize")
        text = text.replace(f"registry.example.com/{RELEASE}", stage.release.repository)
        (tmp_path / "kustomization.yaml").write_text(text)
        try:
            install_with_kustomize(s, source)
            s.api.create(s.old_deployment(replicas=0))
            s.seed(jobs=0, live=3)
            s.activate(s.cutover(newWorkers={"image": old_image, "replicas": 1}))

            reader.follow("upgrade.md", "Upgrade with kustomize")
            # Until new workers run, the commands about holds use the operator's own image.
            s.wait_status(lambda status: status.get("toolboxImage") == mirror)
            reader.follow("upgrade.md", "Replace the workers")
            wait_for_new_workers(s)

            reader.follow("uninstall.md", "With kustomize")
            kept = reader.run("kubectl get -k . --ignore-not-found -o name")
            assert Counter(re.findall(r"^\w+", kept, re.MULTILINE)) == {
                "namespace": 1,
                "customresourcedefinition": 2,
                "validatingadmissionpolicy": 2,
                "validatingadmissionpolicybinding": 2,
            }
            reader.follow("install.md", "Install with kustomize")
            assert steps.edit(s, newWorkers={"replicas": 2})["phase"] == "Active"
        finally:
            reader.follow("uninstall.md", "With kustomize")
            remove_policies(s.api, RELEASE)
        s.api.delete("DeletionCutover", "artifacts")
        s.wait_gone("DeletionCutover")


def apply_crds(cluster, path):
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", path)


def install_with_helm(active, quiescing, source):
    apply_crds(active.cluster, source / "crds")
    values = f"image.repository={active.stage.release.repository},image.tag=0.1.0"
    values += f",watchNamespaces={{{active.namespace},{quiescing.namespace}}}"
    release = active.operator.name, source / "manifests/chart"
    active.cluster.helm("install", *release, "--namespace", NAMESPACE, "--set", values)
    let_sign(quiescing, active.operator.name)
    wait_enforced(as_operator(active), dry_runs.guard_probe())


def install_with_kustomize(s, source):
    moved = {"name": RELEASE, "newName": s.stage.release.repository}
    kustomization = {"resources": ["install.yaml"], "images": [moved]}
    (source / "manifests/kustomization.yaml").write_text(json.dumps(kustomization))
    s.cluster.kubectl("apply", "--server-side", "--force-conflicts", "-k", source / "manifests")
    let_sign(s, RELEASE)
    wait_enforced(as_operator(s, RELEASE), dry_runs.guard_probe())


def let_sign(s, release):
    for user, role in ("release-manager", "release"), ("security-officer", "security"):
        s.grant(user, f"{release}-{role}-approver")


def lead_with_first_release(active, quiescing, image):
    done_pods = steps.start_old(active)
    stopped, running = steps.start_old(quiescing, replicas=2, stubborn=True, env=steps.IDLE)
    for s in active, quiescing:
        s.seed(jobs=0, live=3)
        s.api.create(s.cutover(newWorkers={"image": image, "replicas": 1}))
        s.approve()
    steps.wait_blocked(quiescing, "PodStillRunning", name_of(stopped))
    steps.kill(quiescing, stopped)
    quiescing.wait_gone("Pod", name_of(stopped))
    steps.wait_ready(active)
    evidence.wait_erased(active.seed("globex", jobs=3))
    return done_pods, stopped, running


def wait_for_new_workers(s):
    def are_new(pods):
        return {pod["spec"]["containers"][0]["image"] for pod in pods} == {s.stage.image}

    s.api.wait_all("Pod", are_new, labels=NEW_WORKERS)
    steps.wait_ready(s)
    evidence.wait_erased(s.seed("initech", jobs=3))
