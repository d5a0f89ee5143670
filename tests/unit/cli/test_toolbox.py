import pytest

from cutover_operator.cli import incidents, toolbox
from tests.unit.cli.samples import SPEC, cutover


def test_the_toolbox_can_stand_beside_a_worker_and_is_not_taken_for_one():
    overlay = {"affinity": {"podAntiAffinity": {}}, "tolerations": [{"key": "storage"}]}
    spec = SPEC | {"newWorkers": {"image": "new", "podTemplate": {"spec": overlay}}}
    pod = toolbox.manifest(cutover(spec=spec), "node-2", migration_login=False)
    assert list(pod["spec"]["affinity"]) == ["nodeAffinity"]
    assert "'values': ['node-2']" in str(pod["spec"]["affinity"])
    assert {"key": "storage"} in pod["spec"]["tolerations"]
    assert pod["metadata"]["labels"]["deletioncutover.io/role"] == "toolbox"
    assert pod["spec"]["activeDeadlineSeconds"] > 0


@pytest.mark.parametrize(
    ("worker", "expected"),
    [
        ("pod-1:ip-10-0-0-1.internal:ab12:cd34", ("pod-1", "ip-10-0-0-1.internal")),
        ("legacy-vm-1:ab12:cd34", (None, None)),
        ("worker-6b7f-x2x4z-1", (None, None)),
    ],
)
def test_only_a_new_workers_id_tells_where_it_ran(worker, expected):
    assert incidents.whereabouts(worker) == expected


@pytest.mark.parametrize(
    ("name", "restarts", "expected"), [("w", 0, True), ("w", 1, False), ("other", 0, False)]
)
def test_a_restarted_pod_is_no_sign_that_the_fences_owner_runs(name, restarts, expected):
    pod = {"metadata": {"name": "w"}, "status": {"containerStatuses": [{"restartCount": restarts}]}}
    assert incidents.is_first_run(pod, name) is expected


@pytest.mark.parametrize(
    ("pod_ready", "state", "container_ready", "deleted", "live"),
    [
        ("True", "running", True, False, True),
        ("False", "running", False, False, True),
        ("False", "running", True, False, False),
        ("False", "running", False, True, False),
        ("False", "terminated", False, False, False),
    ],
    ids=["ready", "waits out a fault", "node lost", "deleted", "exited"],
)
def test_a_worker_that_is_not_ready_may_still_be_live(
    pod_ready, state, container_ready, deleted, live
):
    status = {
        "conditions": [{"type": "Ready", "status": pod_ready}],
        "containerStatuses": [{"state": {state: {}}, "ready": container_ready}],
    }
    metadata = {"deletionTimestamp": "2026-01-01T00:00:00Z"} if deleted else {}
    assert toolbox.is_live({"metadata": metadata, "status": status}) == live
