"""The real 0.1.0 operator is upgraded by the documented steps, with cutovers in two phases."""

import pytest

from cutover_operator.cluster import dry_runs
from hack.cluster import images
from hack.cluster.shell import REPOSITORY, run
from tests.db.harness.releases import FIRST_RELEASE
from tests.e2e import evidence, steps
from tests.e2e.evidence import NEW_WORKERS, name_of, uids
from tests.support.docs import Reader, commands
from tests.support.helm import remove_release
from tests.support.policies import as_operator, wait_enforced


@pytest.mark.disruptive
def test_an_active_and_a_quiescing_cutover_carry_on_with_their_proofs(stage, tmp_path):
    with (
        stage.scenario("was-active", exclusive=True, operator=False) as active,
        stage.scenario("was-quiescing", operator=False) as quiescing,
    ):
        try:
            old_image = install_first_release(active, quiescing, tmp_path / "0.1.0")
            done_pods, stopped, running = lead_with_first_release(active, quiescing, old_image)
            before = active.status()

            *cluster_wide, for_each = commands("install.md", "Upgrade")
            for s in active, quiescing:
                (folder := tmp_path / s.namespace).mkdir()
                reader = Reader(s, folder)
                for command in [*cluster_wide, for_each] if s is active else [for_each]:
                    reader.run(command)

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
            active.kubectl("apply", "--server-side", "--force-conflicts", "-f", REPOSITORY / "crds")


def install_first_release(active, quiescing, source):
    source.mkdir()
    run("sh", "-c", f'git archive {FIRST_RELEASE} | tar -x -C "$0"', source, cwd=REPOSITORY)
    image = images.of_release(active.cluster, "0.1.0", source)
    repository, tag = image.split(":")
    active.kubectl("apply", "--server-side", "--force-conflicts", "-f", source / "crds")
    values = f"image.repository={repository},image.tag={tag}"
    values += f",watchNamespaces={{{active.namespace},{quiescing.namespace}}}"
    release = active.operator.name, source / "manifests/chart"
    active.cluster.helm(
        "install", *release, "--namespace", active.operator.namespace, "--set", values
    )
    for user, role in ("release-manager", "release"), ("security-officer", "security"):
        quiescing.grant(user, f"{active.operator.name}-{role}-approver")
    wait_enforced(as_operator(active), dry_runs.guard_probe())
    return image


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
