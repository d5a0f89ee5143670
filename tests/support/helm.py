"""A real Helm release for a scenario, installed by the commands in docs/install.md."""

from contextlib import contextmanager

from cutover_operator.cluster import dry_runs
from tests.support.docs import Reader
from tests.support.policies import as_operator, wait_enforced


@contextmanager
def helm_installation(scenario, folder, helm="helm3"):
    reader = Reader(scenario, folder, helm)
    # The docs must grant what the harness would have, all but the right to edit the application.
    scenario.api.delete("RoleBinding", None)
    scenario.grant("release-manager", "edit")
    try:
        reader.follow("install.md", "Install with Helm")
        reader.follow("install.md", "Give people their roles")
        wait_enforced(as_operator(scenario), dry_runs.guard_probe())
        yield reader
    except Exception as error:
        error.add_note(scenario.diagnostics())
        raise
    finally:
        remove_release(scenario)


def remove_release(scenario):
    """With the policies that an uninstall keeps."""
    operator = scenario.operator
    uninstall = "uninstall", operator.name, "--no-hooks", "--ignore-not-found"
    scenario.cluster.helm(*uninstall, "--namespace", operator.namespace)
    operator.api.discard("Job", f"{operator.name}-no-cutover-in-progress")
    remove_policies(scenario.api, operator.name)


def remove_policies(api, release):
    for kind in "ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy":
        api.delete(kind, None, labels={"app.kubernetes.io/instance": release})
