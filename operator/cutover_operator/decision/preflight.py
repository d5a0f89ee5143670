"""The two stages that try the new workers' own pod: before anyone signs, and before any stop."""

from dataclasses import replace
from datetime import timedelta

from cutover_operator.cluster import templates
from cutover_operator.decision import planning
from cutover_operator.decision.actions import DeletePreflight, RunPreflight
from cutover_operator.decision.results import Acting, Done, Result, Waiting
from cutover_operator.decision.world import World
from cutover_operator.resources.plan import Check, CheckState
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.status import Blocker, Notes

_JOB_UID = "batch.kubernetes.io/controller-uid"
_FIRST_RETRY = timedelta(seconds=10)
_LAST_RETRY = timedelta(minutes=5)


def checked(world: World) -> Result:
    """Neither check changes anything that outlasts it. The plan shows their results."""
    if not world.needs_rehearsal:
        return Done()
    rehearsal = _rehearsal(world)
    result: Result = Done()
    # Once the attempt has begun, the second preflight answers for a changed pod.
    checks = [check for check in world.plan.checks if check.name != rehearsal.name]
    if not world.has_begun:
        revision = templates.preflight_revision(world.cutover, world.login)
        result = _try_pod(world, revision)
        checks = [_as_check(result, revision)]
    notes: Notes = {"plan": world.plan.model_copy(update={"checks": [rehearsal, *checks]})}
    if rehearsal.state == CheckState.PASSED:
        return replace(result, notes=notes)
    refusal = world.say.database(Reason.DATABASE_REFUSED, world.secret, rehearsal.message)
    if isinstance(result, Done):
        return Waiting([refusal], notes)
    return replace(result, blockers=[refusal, *result.blockers], notes=notes)


def rechecked(world: World) -> Result:
    """Only now do the workers' grants and routines exist, so that it can try a batch."""
    revision = templates.preflight_revision(world.cutover, world.login)
    result = _try_pod(world, revision)
    return Done({"preflight_passed": revision}) if isinstance(result, Done) else result


def is_wanted(world: World, revision: str | None) -> bool:
    is_current = revision == templates.preflight_revision(world.cutover, world.login)
    return is_current and not _has_passed(world, revision)


def _has_passed(world: World, revision: str | None) -> bool:
    checks = world.status.plan.checks if world.status.plan else []
    passed = [check.revision for check in checks if check.state == CheckState.PASSED]
    return revision in (world.status.preflight_passed, *passed)


def _try_pod(world: World, revision: str) -> Result:
    if _has_passed(world, revision):
        return Done()
    job, say = world.preflight, world.say
    # While the Job is tried again, its last failure stands.
    failure = next((b for b in world.status.blockers if b.reason == Reason.PREFLIGHT_FAILED), None)
    if not job:
        run = RunPreflight(planning.volume_node(world), world.login)
        return Acting([run], [failure or say.preflight_running()])
    if job.revision != revision:
        return Waiting([say.preflight_running()])

    pod = next((pod for pod in world.pods if pod.labels.get(_JOB_UID) == job.uid), None)
    # The container's own exit counts, because an injected sidecar may never end.
    if job.succeeded or (pod and pod.exit_code == 0):
        return Done()
    if not (job.failed or (pod and pod.trouble)):
        return Waiting([failure or say.preflight_running()])
    blocker = say.preflight_failed((pod and pod.trouble) or "its pod is gone")
    has_ended = job.failed or (pod and pod.exit_code is not None)
    if has_ended and failure and _is_due_again(world, failure):
        return Acting([DeletePreflight(job.uid)], [blocker])
    return Waiting([blocker])


def _is_due_again(world: World, failure: Blocker) -> bool:
    """Each wait is as long as the Job had failed before it."""
    assert world.preflight
    began = world.preflight.created_at
    return world.now > began + min(max(began - (failure.since or began), _FIRST_RETRY), _LAST_RETRY)


def _as_check(result: Result, revision: str) -> Check:
    if isinstance(result, Done):
        return Check(name="Preflight", state=CheckState.PASSED, revision=revision)
    (blocker,) = result.blockers
    if blocker.reason == Reason.PREFLIGHT_FAILED:
        return Check(name="Preflight", state=CheckState.FAILED, message=blocker.message)
    return Check(name="Preflight", state=CheckState.RUNNING)


def _rehearsal(world: World) -> Check:
    if not (rehearsal := world.rehearsal):
        return Check(name="Rehearsal", state=CheckState.RUNNING, message="it is not rehearsed yet")
    for failure in rehearsal.failures:
        message = f"{failure.reason}: {failure.message}"
        return Check(name="Rehearsal", state=CheckState.FAILED, message=message)
    untried = ", ".join(each.partition(":")[0] for each in rehearsal.skipped)
    message = untried and f"Not tried yet: {untried}."
    return Check(name="Rehearsal", state=CheckState.PASSED, message=message)
