"""What is left when an installation, or a part of it, is removed."""

import pytest

from hack.cluster.shell import CommandFailed
from tests.e2e import steps
from tests.e2e.evidence import assert_not_migrated, held_pods, wait_alive
from tests.support.helm import helm_installation


@pytest.mark.disruptive
def test_c11_with_no_lock_policy_nothing_stops_and_nothing_can_be_left_stuck(stage, tmp_path):
    with (
        stage.scenario("c11", exclusive=True, operator=False) as s,
        helm_installation(s, tmp_path) as reader,
    ):
        s.operator.remove_lock_policy()
        binding = f"{s.operator.name}-old-workers-{s.namespace}"
        s.api.delete("ValidatingAdmissionPolicyBinding", binding)
        old_pods = steps.start_old(s)
        steps.begin(s)
        steps.wait_blocked(s, "PolicyNotEnforced", "old-workers")

        with pytest.raises(CommandFailed, match="no-cutover-in-progress"):
            reader.follow("uninstall.md", "With Helm")
        s.operator.wait_ready()
        assert s.api.get("Deployment", "worker")["spec"]["replicas"] == 1
        assert held_pods(s.api.list("Pod", {"app": "worker"}))
        wait_alive(s, old_pods)
        assert_not_migrated(s)

        s.api.delete("Namespace", s.namespace)
        s.wait_gone("Namespace", s.namespace)
        reader.follow("uninstall.md", "With Helm")
        assert s.operator.api.find("Deployment", s.operator.name) is None
