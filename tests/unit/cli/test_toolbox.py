import pytest

from cutover_operator import desk
from cutover_operator.cli import incidents
from cutover_operator.cluster import toolbox
from tests.unit.cli.samples import SPEC, at, cutover
from tests.unit.operator.builders import pod


def test_the_toolbox_can_stand_beside_a_worker_and_is_not_taken_for_one():
    overlay = {"affinity": {"podAntiAffinity": {}}, "tolerations": [{"key": "storage"}]}
    spec = SPEC | {"newWorkers": {"image": "new", "podTemplate": {"spec": overlay}}}
    made = toolbox.manifest(cutover(spec=spec), incidents.AS_WORKER, "node-2")
    assert list(made["spec"]["affinity"]) == ["nodeAffinity"]
    assert "'values': ['node-2']" in str(made["spec"]["affinity"])
    assert {"key": "storage"} in made["spec"]["tolerations"]
    assert made["metadata"]["labels"]["deletioncutover.io/role"] == "toolbox"
    assert made["spec"]["activeDeadlineSeconds"] > 0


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
    ("began", "restarts", "is_earlier"),
    [([0], 0, False), ([0], 1, True), ([0, 11], 1, False), ([], 1, False)],
)
def test_c28_only_fences_from_before_a_restart_are_an_earlier_runs(began, restarts, is_earlier):
    assert incidents.is_earlier_run(list(map(at, began)), at(10), restarts) is is_earlier


def test_c34_the_toolbox_goes_where_the_volume_is_now():
    lost = pod("worker-1", node="lost", running_since=at(0))
    web, worker = pod("web", node="web", is_ready=True), pod(is_ready=True, running_since=at(0))
    assert toolbox.node_with("artifacts", [lost, web, worker]) == worker.node
    assert toolbox.node_with("artifacts", [lost, web]) == "web"
    assert toolbox.node_with("another", [web]) is None
    unplaced = toolbox.manifest(cutover(colocateWith={"app": "web"}), incidents.AS_WORKER, None)
    assert "required" not in str(unplaced["spec"]["affinity"])


@pytest.mark.parametrize(
    ("volume", "read_only"),
    [
        ("write", {"artifacts": None, "cold": None, "ca": None}),
        ("read", {"artifacts": True, "cold": True, "ca": None}),
        (None, {"ca": None}),
    ],
)
def test_a_toolbox_gets_no_more_of_the_volume_than_it_needs(volume, read_only):
    paths = {"cold": "/data/artifacts/cold", "ca": "/ca"}
    mounts = [{"name": name, "mountPath": path} for name, path in paths.items()]
    overlay = {"containers": [{"name": "worker", "volumeMounts": mounts}]}
    overlay["volumes"] = [{"name": name, "emptyDir": {}} for name in paths]
    spec = SPEC | {"newWorkers": {"image": "new", "podTemplate": {"spec": overlay}}}

    made = toolbox.manifest(cutover(spec=spec), toolbox.Needs(volume), None)["spec"]

    mounted = made["containers"][0]["volumeMounts"]
    assert {each["name"]: each.get("readOnly") for each in mounted} == read_only
    assert {each["name"] for each in made["volumes"]} == read_only.keys()


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("fence-db hold place --by=counsel -- acme", True),
        ("unlink-worker verify --digests", True),
        ("fence-db hold release --by=another -- 7", False),
        ("fence-db hold release --by another -- 7", False),
        ("fence-db resume --by=counsel", False),
        ("unlink-worker jobs dismiss", False),
    ],
)
def test_a_desk_runs_only_commands_about_holds_in_its_users_name(command, runs):
    assert (desk.refusal(command.split(), "counsel") is None) is runs
