"""A year at one site. People use only the commands in the docs; the test plays app and fate."""

import re

from hack.cluster.shell import wait_for
from tests.e2e import evidence, steps
from tests.e2e.evidence import NEW_WORKERS, uids, wait_erased
from tests.e2e.leaks import PASSWORD, TENANT, kill_workers_mid_batch, plant, use_marked_login
from tests.support import docs
from tests.support.helm import helm_installation
from tests.support.scenario import manifests

HELD = "acme"


def test_a_year_from_the_cutover_to_a_certificate(stage, tmp_path):
    with stage.scenario("year", operator=False) as s, helm_installation(s, tmp_path) as reader:
        reader.variables["TENANT"] = HELD
        use_marked_login(s)
        old_pods = cut_over(s, reader)

        wait_erased(s.seed(HELD, jobs=3, live=4))
        reader.follow("holds.md", "Place a hold", "counsel")
        kept = s.seed(HELD, jobs=5)

        crash(s, reader)
        rotate_password(s, reader)
        upgrade(s, reader)
        dead_letter(s, reader)
        assert all(file.exists() for file in kept)

        find, release = docs.commands("holds.md", "Release a hold")
        reader.variables["HOLD"] = re.search(r"[0-9a-f-]{36}", reader.run(find, "counsel"))[0]
        reader.run(release, "counsel")
        let_the_grace_pass(s, kept)

        lose_the_namespace(s, reader)
        history, *_ = reader.follow("holds.md", "Show that everything was kept", "counsel")

        certificate = (tmp_path / "certificate.md").read_text()
        for fact in "counsel", "Preservation notice, case 2031", "Case 2031 is closed":
            assert fact in history
            assert fact in certificate
        assert TENANT not in certificate
        report = (tmp_path / "cutover-evidence.md").read_text()
        for fact in *uids(old_pods), "security-officer", f"{s.stage.image}-next":
            assert fact in report


def cut_over(s, reader):
    old_pods = steps.start_old(s)
    s.seed("initech", jobs=0, live=5)
    reader.follow_quick_start()

    (back,) = s.wait_pods({"app": "worker"}, 1)
    evidence.assert_in_order(s, old_pods, handed_back=[back])
    assert {"name": "ARTIFACT_STORAGE_ROOT"} in back["spec"]["containers"][0]["env"]
    assert "Handed back  Deployment/worker" in status(reader)
    return old_pods


def status(reader):
    return reader.follow("running.md", "See the queue", "responder")[0]


def wait_warned(s, reason):
    s.wait_status(lambda status: reason in str(status["warnings"]), what=f"the warning {reason}")


def crash(s, reader):
    kill_workers_mid_batch(s)
    wait_warned(s, "FenceUnresolved")
    assert "10 unresolved fences" in status(reader)

    reader.settle_stopped_workers()
    assert evidence.unresolved_fences(s) == []


def rotate_password(s, reader):
    before = uids(s.api.list("Pod", NEW_WORKERS))
    s.sql(f"alter role {s.database}_login password 'rotated'")
    s.wait_status(lambda status: "DatabaseRefused" in str(status), what="the refused login")
    s.pod_url = s.pod_url.replace(PASSWORD, "rotated")
    (reader.folder / "database-url").write_text(f"{s.pod_url}\n")

    reader.follow("running.md", "Rotate the password", "release-manager")

    wait_replaced(s, before)


def upgrade(s, reader):
    before = uids(s.api.list("Pod", NEW_WORKERS))
    reader.image = steps.another_tag(s)
    reader.follow("upgrade.md", "Upgrade with Helm")
    reader.follow("upgrade.md", "Replace the workers")
    wait_replaced(s, before)


def wait_replaced(s, before):
    s.api.wait_all("Pod", lambda pods: not uids(pods) & before, labels=NEW_WORKERS)
    steps.wait_ready(s)
    wait_erased(s.seed("globex", jobs=3))


def dead_letter(s, reader):
    (path,) = plant(s, 1, as_directories=True)
    wait_warned(s, "DeadLetters")
    find, retry = docs.commands("runbook.md", "DeletionDeadLetters")
    listed = reader.run(find, "responder")
    reader.variables["CAUSE"] = re.search(r"^\s*(\S+).*dead", listed, re.MULTILINE)[1]

    (path / "file").unlink()
    path.rmdir()
    path.touch()
    reader.run(retry, "responder")
    wait_erased([path])


def let_the_grace_pass(s, files):
    """A released hold's jobs are due in 25 minutes."""
    hasten = """
        update artifact_deletion_jobs set available_at = now()
        where available_at between now() + interval '20 min' and now() + interval '25 min'
        returning id
    """
    wait_for(lambda: s.sql(hasten), "a worker to see the release")
    wait_erased(files)


def lose_the_namespace(s, reader):
    s.api.delete("Namespace", s.namespace)
    s.wait_gone("Namespace", s.namespace)

    s.restore_namespace()
    reader.follow("install.md", "Give people their roles")
    reader.follow("running.md", "After losing the namespace or the cluster")
    s.api.create(manifests.deployment("worker", 1, steps.old_template(s, env=steps.IDLE)))
    reader.run("kubectl apply -f cutover.yaml", "release-manager")
    reader.follow_quick_start("2. Sign")
    reader.follow_quick_start("3. Watch")
    assert s.status()["plan"]["alreadyMigrated"]
