"""Pods for people who handle holds, and who may not create a pod themselves."""

from datetime import timedelta

from cutover_operator.decision import planning
from cutover_operator.decision.actions import Action, CloseDesk, OpenDesk
from cutover_operator.decision.world import World
from cutover_operator.resources.signoff import SignoffType

# Nobody still waits for a pod that has not started by then.
_PATIENCE = timedelta(minutes=5)


def chores(world: World) -> list[Action]:
    """A request gives no right. Admission alone says who may enter the pod, and to do what."""
    pods = {pod.name: pod for pod in world.pods}
    actions: list[Action] = []
    for request in world.signoffs:
        if request.spec.type != SignoffType.HOLD_DESK:
            continue
        metadata, pod = request.metadata, pods.get(request.metadata.name)
        is_late = world.now > (metadata.creation_timestamp or world.now) + _PATIENCE
        has_ended = pod and (pod.proof or pod.exit_code is not None)
        if has_ended or (is_late and not (pod and pod.running_since)):
            actions.append(CloseDesk(metadata.name, metadata.uid))
        elif not pod:
            node = planning.volume_node(world) if request.spec.reads_volume else None
            actions.append(OpenDesk(request, node))
    return actions
