"""All that differs by the kind of an old workload."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from cutover_operator import names
from cutover_operator.resources.base import Json
from cutover_operator.resources.spec import WorkloadRef

_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
GENERATED_SUFFIX = rf"(-{_RANDOM}{{1,10}}|-\d+)?-{_RANDOM}{{5}}"


class Stop(Enum):
    """How a kind is stopped, in the plan's words."""

    SCALE = "It is scaled to zero."
    NODE_SELECTOR = "It gets a node selector that no node meets, and its pods are deleted."
    SUSPEND = "It is suspended, and its running pods are deleted."
    DELETE = "It is deleted. An abort cannot bring a bare pod back."


@dataclass(frozen=True)
class Kind:
    name: str
    api_version: str
    plural: str
    short_name: str | None = None
    stop: Stop = Stop.SCALE
    # What follows the workload's name in the names of its pods.
    pod_suffix: str = GENERATED_SUFFIX
    # How the lock knows its pods by its name, for a kind with no selector that lasts.
    named_by: Literal["Named", "In", "ScheduledBy"] | None = None
    # Its pods belong to another object, which hears late that it was scaled.
    is_indirect: bool = False
    # It has pods only now and then.
    is_occasional: bool = False
    # The operator may give its pods other variables.
    takes_env: bool = True

    def sized(self, replicas: int) -> Json:
        """The merge patch of a spec that stops it, or starts it again."""
        if self.stop is Stop.NODE_SELECTOR:
            selector = {names.NO_NODE_LABEL: None if replicas else "true"}
            return {"template": {"spec": {"nodeSelector": selector}}}
        return {"suspend": not replicas} if self.stop is Stop.SUSPEND else {"replicas": replicas}


BUILT_IN = {
    kind.name: kind
    for kind in (
        Kind("Deployment", "apps/v1", "deployments", "deploy", is_indirect=True),
        Kind("StatefulSet", "apps/v1", "statefulsets", "sts", pod_suffix=r"-\d+"),
        Kind("DaemonSet", "apps/v1", "daemonsets", "ds", Stop.NODE_SELECTOR),
        Kind("ReplicaSet", "apps/v1", "replicasets", "rs"),
        Kind("ReplicationController", "v1", "replicationcontrollers", "rc"),
        Kind(
            "CronJob", "batch/v1", "cronjobs", "cj", Stop.SUSPEND,
            named_by="ScheduledBy", is_occasional=True,
        ),
        Kind("Job", "batch/v1", "jobs", None, Stop.SUSPEND, named_by="In", takes_env=False),
        Kind(
            "Pod", "v1", "pods", "po", Stop.DELETE,
            pod_suffix="", named_by="Named", takes_env=False,
        ),
    )
}  # fmt: skip


def of(ref: WorkloadRef) -> Kind:
    """Any other kind is stopped through its scale subresource."""
    return BUILT_IN.get(ref.kind) or Kind(
        ref.kind, ref.api_version or "", plural="", takes_env=False
    )
