"""Rules for a lock, from workloads as a manifest describes them."""

from cutover_operator.cluster import lock
from cutover_operator.resources.plan import PlannedWorkload


def rule(ref, *requirements, env=None, only_writers=None):
    """By its selector if it has requirements, and otherwise by its name."""
    kind, name = ref.split("/")
    planned = PlannedWorkload(
        kind=kind, name=name, selector=requirements, allow_with_env=env, only_writers=only_writers
    )
    return lock.rules_for([planned])[-1]


def labelled(key, value):
    return {"key": key, "operator": "In", "values": [value]}
