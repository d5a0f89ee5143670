"""Each command that a blocker or the runbook offers is allowed to the role that it addresses."""

import inspect
import itertools
import shlex
from datetime import UTC, datetime

import pytest

from cutover_operator.decision.blockers import Blockers
from cutover_operator.resources.plan import PlannedWorkload
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.spec import SecretKeyRef
from cutover_operator.resources.status import TrackedPod
from hack.cluster.shell import wait_for
from tests.support import docs
from tests.support.policies import install_without_operator

KINDS = {
    "cutover": ("deletioncutover.io", "deletioncutovers"),
    "deletioncutover": ("deletioncutover.io", "deletioncutovers"),
    "cutoversignoff": ("deletioncutover.io", "cutoversignoffs"),
    "deployment": ("apps", "deployments"),
    "cronjob": ("batch", "cronjobs"),
    "job": ("batch", "jobs"),
    "secret": ("", "secrets"),
    "event": ("", "events"),
    "pod": ("", "pods"),
}
# What each of kubectl's commands asks of the API, as (verb, kind or the one named, subresource).
KUBECTL = {
    "create": [("create", None, "")],
    "delete": [("delete", None, "")],
    "describe": [("list", None, ""), ("list", "event", "")],
    "edit": [("get", None, ""), ("patch", None, "")],
    "get": [("list", None, "")],
    "logs": [("list", "pod", ""), ("get", "pod", "log")],
    "patch": [("get", None, ""), ("patch", None, "")],
    "scale": [("get", None, ""), ("patch", None, "scale")],
    "set": [("get", None, ""), ("patch", None, "")],
    "wait": [("watch", None, "")],
}
TOOLBOX = [("create", "pod", ""), ("create", "pod", "exec"), ("delete", "pod", "")]
EXAMPLES = {
    "ref": ["Deployment/worker", "CronJob/sweep"],
    "kind": ["Release", "Security"],
    "cause": ["requested", "restored"],
    "env": [None, {"NAME": ""}],
    "note": [None],
    bool: [False, True],
    int: [1],
    datetime: [datetime.now(UTC)],
    Reason: [Reason.DATABASE_UNAVAILABLE, Reason.DATABASE_REFUSED],
    SecretKeyRef: [SecretKeyRef(name="db", key="URL")],
    TrackedPod: [TrackedPod(name="old", uid="old", workload="Deployment/worker")],
    PlannedWorkload: [PlannedWorkload(kind="Deployment", name="worker")],
}


def every_blocker():
    for name, method in inspect.getmembers(Blockers("app", "artifacts"), inspect.ismethod):
        if not name.startswith("_"):
            choices = {
                each.name: EXAMPLES.get(each.annotation) or EXAMPLES.get(each.name, ["text"])
                for each in inspect.signature(method).parameters.values()
            }
            for values in itertools.product(*choices.values()):
                yield method(**dict(zip(choices, values, strict=True)))


def rights_for(command):
    words = [word for word in shlex.split(command)[1:] if word not in ("-n", "$NS")]
    match words:
        case ["cutover", "status" | "plan", *_]:
            return [("get", "cutover", "")]
        case ["cutover", "sign", _, what, *_]:
            return signing(f"sign-{what.rpartition('-')[2]}")
        case ["cutover", "pause" | "resume" | "abort" as verb, *_]:
            return signing(verb)
        case ["cutover", *_]:
            return TOOLBOX
    named = (word.partition("/")[0].lower().removesuffix("s") for word in words[1:])
    kind = next((each for each in named if each in KINDS), None)
    return [(verb, own or kind, part) for verb, own, part in KUBECTL[words[0]]]


def signing(verb):
    return [(verb, "cutover", ""), ("create", "cutoversignoff", "")]


def is_allowed(s, user, verb, kind, subresource):
    group, resource = KINDS[kind]
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    review = {"spec": {"user": user, "resourceAttributes": asked | {"namespace": s.namespace}}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return s.api.request("POST", path, {}, review).json()["status"]["allowed"]


@pytest.fixture
def s(stage):
    with stage.scenario("advice", operator=False) as s:
        install_without_operator(s)
        s.grant("author", "edit")
        for role in "viewer", "author", "release-approver", "security-approver":
            s.grant(role, f"{s.operator.name}-{role}")
        wait_for(lambda: is_allowed(s, "security-approver", "get", "cutover", ""), "the last role")
        yield s


def test_every_offered_command_is_allowed_to_its_role_and_deletes_no_workload(s):
    offered = {(each.role, each.command) for each in every_blocker()}
    offered |= {("responder", command) for command in docs.commands("runbook.md")}
    needed = {
        (role, *right)
        for role, command in offered
        if role != "cluster-admin"
        for right in rights_for(command)
    }

    assert [each for each in sorted(needed) if not is_allowed(s, *each)] == []
    assert not is_allowed(s, "responder", "patch", "deployment", "")
    assert {kind for _, verb, kind, _ in needed if verb == "delete"} == {"pod", "deletioncutover"}
