"""The plugin against one real cutover: first while it awaits approval, then once it is Active."""

import json
import shlex

import pytest
import yaml

from hack.cluster.shell import wait_for
from tests.e2e import steps
from tests.support.scenario import manifests

HOST = "legacy-vm-1"
TENANT = "marked-tenant"
AWKWARD = "--CHG-1 | <b>it's</b> $(DATABASE_URL) \x1b[2J\n# forged"

pytestmark = pytest.mark.xdist_group("cli")


def cutover(s, line, *words, user=None, expect=0):
    done = s.run("cutover", *shlex.split(line), *words, user=user, check=False)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def drafted(stage):
    with stage.scenario("cli") as s:
        s.files = s.seed(TENANT, jobs=3)
        web = s.old_pod_template("web")
        web["spec"]["containers"][0]["args"] = ["serve"]
        s.api.create(manifests.deployment("web", 0, web))
        (s.old_pod,) = s.start_old_workers(replicas=1)
        line = f"init deploy/worker --image {stage.image} --external-host {HOST}"
        s.draft = cutover(s, line, user="release-manager")
        body = yaml.safe_load(s.draft.stdout)
        body["spec"]["newWorkers"]["replicas"] = 1
        s.api_as("release-manager").create(body)
        yield s


@pytest.fixture(scope="module")
def active(drafted):
    s = drafted
    digest = json.loads(cutover(s, "plan artifacts -o json").stdout)["digest"]
    s.sign("HostStopped", host=HOST)
    cutover(s, f"sign artifacts release -y --digest {digest}", user="release-manager")
    s.signed = cutover(s, "--as security-officer sign artifacts Security -y --reason", AWKWARD)
    s.watched = cutover(s, "status artifacts --watch --timeout 3m", user="responder")
    return s


def test_init_finds_the_secret_the_claim_and_the_other_writers(drafted):
    spec = yaml.safe_load(drafted.draft.stdout)["spec"]
    assert spec["database"] == {"secretKeyRef": {"name": "app-db", "key": "DATABASE_URL"}}
    assert spec["storage"] == {
        "claimName": "artifacts",
        "otherWriters": [{"kind": "Deployment", "name": "web"}],
    }
    assert "Deployment/web can write the volume" in drafted.draft.stderr


def test_sign_shows_the_plan_and_signs_nothing_unasked_or_unentitled(drafted):
    s = drafted
    unasked = cutover(s, "sign artifacts release", user="release-manager", expect=1)
    for term in s.status()["planDigest"], "Deployment/worker", s.stage.image, HOST:
        assert term in unasked.stdout
    assert "--yes" in unasked.stderr

    stale = f"sign artifacts release -y --digest sha256:{'1' * 64}"
    assert "plan has changed" in cutover(s, stale, user="release-manager", expect=1).stderr
    unentitled = cutover(s, "sign artifacts security -y", user="release-manager", expect=1)
    assert "lacks the verb sign-security" in unentitled.stderr
    assert s.api.list("CutoverSignoff") == []


def test_a_watch_that_times_out_fails_and_says_what_is_missing(drafted):
    watched = cutover(drafted, "status artifacts -w --timeout 1ms", expect=1)
    assert f"sign artifacts host-stopped --host {HOST}" in watched.stdout
    assert "AwaitingApproval, not Ready" in watched.stderr


def test_completion_offers_the_namespaces_cutovers(drafted):
    offered = drafted.run("kubectl_complete-cutover", "status", "-n", drafted.namespace, "art")
    assert offered.stdout.split() == ["artifacts", ":4"]


def test_abort_returns_once_the_attempt_has_ended(drafted):
    cutover(drafted, "abort artifacts --reason rehearsal", user="responder")
    status = drafted.status()
    assert (status["phase"], status["attempt"]) == ("Aborted", 2)


def test_a_watch_ends_with_the_checklist_done(active):
    assert active.signed.stdout.rstrip().endswith("counted")
    assert active.watched.stdout.count("✓") == 7
    assert "1 of 1 old pod proven stopped" in active.watched.stdout


def test_the_report_gives_the_evidence_and_no_secret(active):
    s = active
    report = cutover(s, "status artifacts -o markdown").stdout
    (pod_row,) = [row for row in report.splitlines() if s.old_pod["metadata"]["uid"] in row]
    assert "kubelet reported every container terminated" in pod_row
    ((gated_at,),) = s.sql("select gated_at at time zone 'UTC' from deletion_cutover.state")
    assert f"| Gate committed | {gated_at:%Y-%m-%d %H:%M:%S}Z |" in report
    assert "| Release | `release-manager` |" in report
    assert "| Security | `security-officer` |" in report
    for absent in TENANT, s.files[0].name, s.pod_url, "\x1b", "\n# forged":
        assert absent not in report


def test_pause_and_resume_return_once_the_database_has_them(active):
    s, reason = active, "select deletion_cutover.pause_reason()"
    cutover(s, "pause artifacts --reason drill", user="responder")
    assert s.sql(reason) == [("requested",)]
    cutover(s, "resume artifacts --reason done", user="responder")
    assert s.sql(reason) == [(None,)]
    assert "pause" in cutover(s, "abort artifacts --reason late", user="responder", expect=1).stderr


def test_a_hold_is_placed_in_the_callers_name_and_leaves_no_trace_in_the_cluster(active):
    s = active
    line = f"hold place artifacts {TENANT} --as responder -o yaml --reason"
    placed = yaml.safe_load(cutover(s, line, AWKWARD).stdout)
    holds = s.sql("select id, created_by, reason from legal_holds where active")
    assert holds == [(placed["id"], "responder", AWKWARD)]
    assert TENANT not in json.dumps(s.api.list("Pod") + s.api.list("Event"))

    refused = cutover(s, "hold release artifacts no-such-hold", user="responder", expect=1)
    assert refused.stderr.startswith("error: ")
    s.wait_gone("Pod", labels={"deletioncutover.io/role": "toolbox"})


def test_a_job_that_is_set_aside_is_listed_and_dismissed_in_the_callers_name(active):
    s = active
    # A blank login names no tenant, so no hold could reach its files.
    (file,) = s.seed("", jobs=1)
    set_aside = "select from artifact_deletion_jobs where last_error_class = 'tenant_unknown'"
    wait_for(lambda: s.sql(set_aside), "the job to be set aside")
    assert "tenant_unknown" in cutover(s, "jobs list artifacts", user="responder").stdout

    line = "jobs dismiss artifacts --cause tenant_unknown --reason"
    assert "Would change 1" in cutover(s, line, AWKWARD, user="responder").stdout
    cutover(s, line, AWKWARD, "--yes", user="responder")
    events = s.sql(
        "select actor_id, metadata ->> 'reason' from audit_events "
        "where event_type = 'artifact.deletion_job.dismissed'"
    )
    assert (events, file.exists()) == ([("responder", AWKWARD)], True)

    cutover(s, "jobs vouch artifacts times-lost --yes --reason", AWKWARD, user="responder")
    vouched = "select actor, reason from deletion_cutover.pause_log where action = 'times-lost'"
    assert s.sql(vouched) == [("responder", AWKWARD)]


def test_nobody_can_vouch_for_the_stop_of_a_worker_that_is_ready(active):
    (pod,) = active.api.list("Pod", labels={"deletioncutover.io/role": "worker"})
    worker = f"{pod['metadata']['name']}:{pod['spec']['nodeName']}:volume:random"
    line = f"fences settle artifacts --worker {worker} --stopped --yes --reason guess"
    assert "still runs" in cutover(active, line, user="responder", expect=1).stderr


def test_the_toolbox_runs_with_the_callers_rights_alone(active):
    s = active
    pods = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "create", "delete"]}
    s.grant("no-exec", f"{s.operator.name}-viewer")
    s.grant("no-exec", rules=[pods])
    refused = cutover(s, "fences list artifacts --as no-exec", expect=1).stderr
    assert "pods/exec" in refused
    assert "role responder" in refused
    s.grant("onlooker", f"{s.operator.name}-viewer")
    assert "role hold-manager" in cutover(s, "hold list artifacts --as onlooker", expect=1).stderr


def test_a_hold_manager_enters_no_pod_but_their_own_desk(active):
    s = active
    (worker,) = s.api.list("Pod", labels={"deletioncutover.io/role": "worker"})
    desk = ["python3", "-I", "-m", "cutover_operator.desk"]

    def enter(*command):
        name = worker["metadata"]["name"]
        done = s.kubectl("exec", name, "--", *command, user="counsel", check=False)
        assert done.returncode
        return done.stderr

    for command in ["true"], [*desk, "responder"]:
        assert "a hold manager enters pods only" in enter(*command)
    assert "not the hold desk of counsel" in enter(*desk, "counsel")
    assert "role responder" in cutover(s, "jobs list artifacts", user="counsel", expect=1).stderr


def test_proof_is_given_while_an_upgrade_to_a_wrong_image_is_stuck(active):
    s = active
    steps.edit(s, newWorkers={"image": "localhost/no-such-image:1"})
    steps.wait_blocked(s, "WorkersNotReady", "ImagePull")

    assert TENANT in cutover(s, "hold history artifacts", user="counsel").stdout
    assert "no-such-image" in cutover(s, "evidence artifacts", user="responder").stdout
    verified = cutover(s, "verify artifacts -o json", user="counsel")
    assert TENANT not in verified.stdout + verified.stderr
    assert json.loads(verified.stdout)

    s.wait_gone("Pod", labels={"deletioncutover.io/role": "toolbox"})
    assert "HoldDesk" not in str(s.api.list("CutoverSignoff"))
