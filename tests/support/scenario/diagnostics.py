"""What a person needs to see when a scenario fails."""

import yaml

from hack.cluster.api import ApiError

LOG_LINES = 30
EVENTS = 30


def describe(scenario):
    sections = []
    for section in _cutovers, _pods, _events:
        try:
            sections += section(scenario)
        except Exception as error:
            sections.append(f"{section.__name__} could not be read: {error}")
    return "\n".join([f"=== scenario {scenario.namespace}", *sections])


def _cutovers(scenario):
    for cutover in scenario.api.list("DeletionCutover"):
        status = cutover.get("status", {})
        status.pop("plan", None)
        yield f"--- DeletionCutover/{cutover['metadata']['name']}"
        yield yaml.safe_dump(status, default_flow_style=None, width=200)


def _pods(scenario):
    for api, pods in [
        (scenario.operator.api, scenario.operator.pods()),
        (scenario.api, scenario.api.list("Pod")[:12]),
    ]:
        for pod in pods:
            metadata, containers = pod["metadata"], pod["status"].get("containerStatuses", [])
            facts = {
                "phase": pod["status"]["phase"],
                "node": pod["spec"].get("nodeName"),
                "deleted": metadata.get("deletionTimestamp"),
                "finalizers": metadata.get("finalizers"),
                "containers": [(each["state"], each["restartCount"]) for each in containers],
            }
            yield f"--- Pod/{metadata['name']} {facts}"
            try:
                yield api.logs(pod, tailLines=LOG_LINES)
            except ApiError as error:
                yield f"no log: {error}"


def _events(scenario):
    events = scenario.api.list("Event")
    routine = {"Scheduled", "Pulled", "Created", "Started"}
    yield "--- events"
    for event in [event for event in events if event["reason"] not in routine][-EVENTS:]:
        about = event["involvedObject"]
        yield f"{about['kind']}/{about['name']} {event['reason']}: {event.get('message')}"
