"""What is left when an installation, or a part of it, is removed."""

import re
from collections import Counter

import pytest

from hack.cluster.shell import CommandFailed
from hack.manifests import MANIFESTS, RELEASE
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
            reader.follow("install.md", "Uninstall")
        s.operator.wait_ready()
        assert s.api.get("Deployment", "worker")["spec"]["replicas"] == 1
        assert held_pods(s.api.list("Pod", {"app": "worker"}))
        wait_alive(s, old_pods)
        assert_not_migrated(s)

        s.api.delete("Namespace", s.namespace)
        s.wait_gone("Namespace", s.namespace)
        reader.follow("install.md", "Uninstall")
        assert s.operator.api.find("Deployment", s.operator.name) is None


@pytest.mark.disruptive
def test_install_yaml_watches_every_namespace_and_leaves_its_policies_when_removed(stage):
    manifest = (MANIFESTS / "install.yaml").read_text()
    manifest = re.sub(r'(?<=image: ")deletion-cutover:[^"]+', stage.image, manifest)
    with stage.scenario("plain", exclusive=True, operator=False) as s:
        try:
            s.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", input=manifest)
            s.api.create(s.old_deployment(replicas=0))
            s.api.create(s.cutover())
            s.wait_blocker("SignoffMissing")
            s.wait_status(lambda status: "PolicyNotEnforced" not in str(status["blockers"]))
        finally:
            operator = "--selector=app.kubernetes.io/component=operator"
            s.kubectl("delete", "-f", "-", operator, input=manifest)
            kept = s.kubectl("get", "-f", "-", "--ignore-not-found", "-o", "name", input=manifest)
            for kind in "ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy":
                s.api.delete(kind, None, labels={"app.kubernetes.io/instance": RELEASE})
        assert Counter(re.findall(r"^\w+", kept.stdout, re.MULTILINE)) == {
            "namespace": 1,
            "customresourcedefinition": 2,
            "validatingadmissionpolicy": 2,
            "validatingadmissionpolicybinding": 2,
        }
        s.api.delete("DeletionCutover", "artifacts")
        s.wait_gone("DeletionCutover")
