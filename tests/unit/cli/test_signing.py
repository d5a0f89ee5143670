import pytest

from cutover_operator.cli import signing
from cutover_operator.errors import Failure
from tests.unit.cli.samples import START, TERMS, blocker, cutover, pod, signoff


def outcome(record, **status):
    return signing.outcome(cutover(signoffs=[record], **status).status, "s-1", "it")


@pytest.mark.parametrize(
    ("record", "status"),
    [
        (signoff("Release", uid="another"), {}),
        (signoff("Pause", "Pending"), {"gatedAt": START}),
        (signoff("Resume", "Pending"), {"gatedAt": START}),
        (signoff("Abort", "Pending"), {}),
        (signoff("Abort", "Counted"), {}),
    ],
)
def test_a_command_waits_while_its_signoff_has_had_no_effect(record, status):
    assert outcome(record, **status) is None


def test_an_abort_is_done_once_it_is_applied():
    assert outcome(signoff("Abort", "Applied"), phase="Aborted") == "applied: the phase is Aborted"


def test_an_ignored_signoff_fails_with_the_operators_reason():
    with pytest.raises(Failure, match="for another plan"):
        outcome(signoff("Release", "Ignored", note="It is for another plan."))


def test_a_pause_before_the_gate_does_not_pass_for_one_in_effect():
    with pytest.raises(Failure, match="not paused now"):
        outcome(signoff("Pause", "Pending"))


def test_only_a_lost_pod_can_be_vouched_for():
    status = cutover(
        pods=[pod("w-0", "ContainersTerminated", uid="earlier"), pod("w-0"), pod("w-1")],
        blockers=[blocker("NodeLost", "Pod/w-0"), blocker("PodStillRunning", "Pod/w-1")],
    ).status
    assert signing.lost_pod(status, "w-0").uid == "w-0-uid"
    with pytest.raises(Failure, match=r"those that do: w-0$"):
        signing.lost_pod(status, "w-1")


def test_c20_a_host_that_several_workers_go_by_is_not_signed_for_at_once():
    queue = [{"id": each} for each in ("vm-1", "vm-2", "db.example-7")]
    plan = cutover(plan={"terms": TERMS, "queueWorkers": queue}).status.plan
    assert signing.sole_worker(plan, "db") == ["db.example-7"]
    with pytest.raises(Failure, match="vm-1, vm-2 all go by vm"):
        signing.sole_worker(plan, "vm")


@pytest.mark.parametrize("states", [[], ["Passed", "Running"], ["Failed", "Passed"]])
def test_nobody_is_asked_to_sign_before_the_checks_have_passed(states):
    checks = [{"name": "check", "state": state} for state in states]
    with pytest.raises(Failure, match="checks have not passed"):
        signing.require_checked(cutover(plan={"terms": TERMS, "checks": checks}))


def test_one_persons_second_approval_does_not_pass_for_one_that_counts():
    with pytest.raises(Failure, match="no second approval"):
        outcome(signoff("Security"), blockers=[blocker("SecondApproverNeeded", "User/a")])


def test_only_what_neither_a_signature_nor_time_clears_fails_a_plan():
    blockers = [
        blocker("SignoffMissing", "CutoverSignoff/Release"),
        blocker("UndeclaredWorker", "Host/vm"),
        blocker("PreflightRunning", "Job/a", selfClearing=True),
        blocker("UndeclaredWriter", "Pod/web"),
    ]
    standing = signing.beyond(cutover(blockers=blockers).status)
    assert [each.reason for each in standing] == ["UndeclaredWriter"]
