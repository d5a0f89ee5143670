"""The chart's admission policies on the cluster, with the test acting as the operator."""

from cutover_operator.cluster import dry_runs
from hack.cluster.api import ApiError
from hack.cluster.shell import wait_for


def refusal(request, *arguments, **options):
    """The API's message, or None if it accepted the request."""
    try:
        request(*arguments, **options)
    except ApiError as error:
        return error.message
    return None


def denial(api, body):
    return refusal(api.create, body, dry_run=True)


def as_operator(scenario, release=None):
    operator = scenario.operator
    account = f"system:serviceaccount:{operator.namespace}:{release or operator.name}"
    return scenario.api.acting_as(account)


def wait_enforced(api, *probes):
    wait_for(
        lambda: all(probe.proves_enforcement(denial(api, probe.body)) for probe in probes),
        "the policies to be enforced",
        interval=0.1,
    )


def install_without_operator(scenario):
    scenario.operator.install(skip=lambda body: body["kind"] == "Deployment")
    wait_enforced(as_operator(scenario), dry_runs.guard_probe())


def old_pod(scenario, name="worker", labels=None, **options):
    template = scenario.old_pod_template(name, **options)
    metadata = {
        "name": name,
        "labels": template["metadata"]["labels"] if labels is None else labels,
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
