"""Nothing opens a cutover but two real people's word on its present plan, under live policies."""

import pytest

from cutover_operator.cluster import dry_runs
from hack.cluster.shell import wait_for
from tests.e2e import steps
from tests.e2e.evidence import assert_still_working, assert_unchanged, name_of
from tests.support.policies import as_operator, denial, refusal, wait_enforced

pytestmark = pytest.mark.xdist_group("signoffs")

RELEASER, OFFICER = "release-manager", "security-officer"


def is_binding(policy):
    return lambda body: body["kind"].endswith("PolicyBinding") and name_of(body).endswith(policy)


@pytest.fixture(scope="module")
def unguarded(stage):
    """A cutover whose install lacks the guard's binding."""
    with stage.scenario("c10-c11", operator=False) as s:
        s.operator.install(skip=is_binding("guard"))
        s.old_pods = steps.start_old(s)
        s.api.create(steps.small_cutover(s, overlay=steps.UNSCHEDULED))
        yield s


@pytest.fixture(scope="module")
def s(unguarded):
    unguarded.operator.install()
    wait_enforced(as_operator(unguarded), dry_runs.guard_probe())
    steps.pass_first_preflight(unguarded)
    return unguarded


def reasons(status):
    return {blocker["reason"] for blocker in status["blockers"]}


def assert_opens_nothing(s, signoffs, note):
    for signoff in signoffs:
        assert note in steps.wait_signoff(s, signoff, "Ignored")["note"]
    s.wait_blocker("SignoffMissing")
    assert_still_working(s, s.old_pods)


def test_c11_without_the_guard_forged_signoffs_get_in_and_open_nothing(unguarded, request):
    s = unguarded
    steps.wait_blocked(s, "PolicyNotEnforced", "guard")
    forged = [
        s.api.create(s.signoff(*each)) for each in [("Release", RELEASER), ("Security", OFFICER)]
    ]
    assert_opens_nothing(s, forged, "admission")

    request.getfixturevalue("s")
    s.wait_status(lambda status: "PolicyNotEnforced" not in reasons(status))
    assert_opens_nothing(s, forged, "admission")
    assert_unchanged(s, s.old_pods)


def test_c10_nobody_signs_in_another_name(s):
    for api in s.api_as(RELEASER), s.api:
        assert "spec.signer must be the user" in denial(api, s.signoff("Security", OFFICER))


@pytest.mark.parametrize(
    ("kind", "subject", "verb"),
    [
        ("Release", {}, "sign-release"),
        ("Security", {}, "sign-security"),
        ("HostStopped", {"host": "legacy-vm-1"}, "sign-stopped"),
        ("PodStopped", {"podName": "worker", "podUid": "1"}, "sign-stopped"),
        ("Pause", {}, "pause"),
        ("Resume", {}, "resume"),
        ("Abort", {}, "abort"),
    ],
)
def test_c10_each_signoff_needs_its_verb_on_this_very_cutover(s, kind, subject, verb):
    user, group = f"clerk-{kind.lower()}", {"apiGroups": ["deletioncutover.io"]}
    create = group | {"resources": ["cutoversignoffs"], "verbs": ["create"]}
    sign = group | {"resources": ["deletioncutovers"], "resourceNames": ["other"], "verbs": [verb]}
    s.grant(user, rules=[create, sign])
    api = s.api.acting_as(user)
    elsewhere = s.signoff(kind, user, cutoverName="other", **subject)
    wait_for(lambda: denial(api, elsewhere) is None, "the role", interval=0.1)
    message = denial(api, s.signoff(kind, user, **subject))
    assert f"{user} lacks the verb {verb} on deletioncutovers/artifacts" in message


def test_c10_the_status_cannot_be_edited_by_hand(s):
    edit = {"status": {"phase": "Migrating"}}
    message = refusal(s.api.patch, "DeletionCutover", "artifacts", edit, "status")
    assert "only the operator writes" in message
    s.api.patch("DeletionCutover", "artifacts", edit)
    assert s.status()["phase"] == "AwaitingApproval"


def test_c10_a_repeated_signer_a_changed_plan_and_an_abort_open_nothing(s):
    s.grant(RELEASER, f"{s.operator.name}-security-approver")
    second = s.signoff("Security", RELEASER)
    wait_for(lambda: denial(s.api_as(RELEASER), second) is None, "the role", interval=0.1)
    alone = [s.sign("Release"), s.sign("Security", RELEASER)]
    steps.wait_blocked(s, "SecondApproverNeeded", RELEASER)
    assert_unchanged(s, s.old_pods)
    edit = {"spec": {"signer": OFFICER}}
    assert "cannot be changed" in refusal(s.api.patch, "CutoverSignoff", name_of(alone[1]), edit)

    late = s.signoff("Security", OFFICER)
    steps.edit(s, storage={"otherWriters": [{"kind": "Deployment", "name": "web"}]})
    assert_opens_nothing(s, alone, "until the plan changed")
    assert_opens_nothing(s, [s.api_as(OFFICER).create(late)], "for another plan")
    assert_unchanged(s, s.old_pods)

    proper = [s.sign("Release"), s.sign("Security")]
    digest = s.wait_phase("Preparing")["status"]["planDigest"]
    s.sign("Abort")
    assert s.wait_phase("Aborted")["status"]["planDigest"] == digest
    assert_opens_nothing(s, proper, "aborted")
