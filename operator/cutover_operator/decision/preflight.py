"""Runs the new workers' own template against the volume and the database, before any stop."""

from datetime import timedelta

from cutover_operator import templates
from cutover_operator.decision import planning
from cutover_operator.decision.actions import DeletePreflight, RunPreflight
from cutover_operator.decision.step import Step
from cutover_operator.models.reasons import Reason

_JOB_UID = "batch.kubernetes.io/controller-uid"
_FIRST_RETRY = timedelta(seconds=10)
_LAST_RETRY = timedelta(minutes=5)


def has_passed(step: Step) -> bool:
    """If not, moves the Job along and says what it waits for."""
    revision, job = templates.preflight_revision(step.cutover), step.world.preflight
    if step.status.preflight_passed == revision:
        return True
    earlier = next((b for b in step.status.blockers if b.reason == Reason.PREFLIGHT_FAILED), None)
    if not job:
        holders = planning.volume_holders(step) if step.world.single_node_claim else []
        step.actions.append(RunPreflight(holders[0].node if holders else None))
    elif job.revision != revision:
        step.actions.append(DeletePreflight(job.uid))
        earlier = None
    else:
        pod = next((p for p in step.world.pods if p.labels.get(_JOB_UID) == job.uid), None)
        # The container's own exit counts, because an injected sidecar may never end.
        if job.succeeded or (pod and pod.exit_code == 0):
            step.record(preflight_passed=revision)
            return True
        if job.failed or (pod and pod.trouble):
            failing_for = job.created_at - earlier.since if earlier and earlier.since else None
            wait = min(max(failing_for or _FIRST_RETRY, _FIRST_RETRY), _LAST_RETRY)
            ended = job.failed or (pod and pod.exit_code is not None)
            if ended and earlier and step.world.now > job.created_at + wait:
                step.actions.append(DeletePreflight(job.uid))
            earlier = step.say.preflight_failed((pod and pod.trouble) or "its pod is gone")
    step.blockers.append(earlier or step.say.preflight_running())
    return False


def clean_up(step: Step) -> None:
    if job := step.world.preflight:
        step.chores.append(DeletePreflight(job.uid))
