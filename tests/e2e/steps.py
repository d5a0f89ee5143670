"""Old workers that leave evidence, and ways to keep a cutover in a phase without a test hook."""

import secrets
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg

from cutover_operator import names
from hack.cluster.api import ApiError
from tests.e2e.evidence import HEARTBEATS, name_of, wait_alive, wait_signalled
from tests.support.scenario import manifests

HEARTBEAT_ENV = {"OLD_WORKER_EVIDENCE_DIR": f"{names.STORAGE_ROOT}/{HEARTBEATS}"}
# With this an old worker runs, and takes no job.
IDLE = {"ARTIFACT_STORAGE_ROOT": ""}
# A pod from this overlay waits unscheduled, so a preflight keeps its cutover where it is.
UNSCHEDULED = {"spec": {"schedulingGates": [{"name": "tests/wait"}]}}


def old_template(scenario, name="worker", *, stubborn=False, env=None, node=None):
    """A stubborn worker ignores SIGTERM through a grace period that outlasts any test."""
    env = HEARTBEAT_ENV | (env or {}) | ({"OLD_WORKER_IGNORE_SIGTERM": 1} if stubborn else {})
    template = scenario.old_pod_template(name, env, node)
    template["spec"]["terminationGracePeriodSeconds"] = 3600 if stubborn else 30
    return template


def start_old(scenario, name="worker", replicas=1, **options):
    deployment = manifests.deployment(name, replicas, old_template(scenario, name, **options))
    pods = scenario.start_old_workers(deployment)
    wait_alive(scenario, pods)
    return pods


def bare_pod(name, template):
    metadata = template["metadata"] | {"name": name}
    return manifests.manifest("v1", "Pod", name, spec=template["spec"]) | {"metadata": metadata}


def small_cutover(scenario, name="artifacts", *, overlay=None, **overrides):
    """One new worker is enough for most cases, and each pod costs processor time."""
    workers = {"replicas": 1} | ({"podTemplate": overlay} if overlay else {})
    return scenario.cutover(name, newWorkers=workers, **overrides)


def begin(scenario, **options):
    scenario.api.create(small_cutover(scenario, **options))
    if options.get("overlay") is UNSCHEDULED:
        pass_first_preflight(scenario)
    scenario.approve()


def pass_first_preflight(scenario):
    schedule(scenario, "preflight")
    wait_checked(scenario)


def wait_checked(scenario):
    def have_passed(status):
        return {check["state"] for check in status.get("plan", {}).get("checks", [])} == {"Passed"}

    scenario.wait_status(have_passed, what="the checks to pass")
    scenario.wait_gone("Job", "artifacts-preflight")


def edit(scenario, **spec):
    """Change the cutover's spec, and return its status once the operator has seen the change."""
    changed = scenario.api.patch("DeletionCutover", "artifacts", {"spec": spec})
    generation = changed["metadata"]["generation"]
    return scenario.wait_status(lambda status: status["observedGeneration"] >= generation)["status"]


def another_tag(scenario):
    return tag_image(scenario, f"{scenario.stage.image}-next")


def tag_image(scenario, image):
    for node in scenario.cluster.nodes:
        tag = ["ctr", "--namespace=k8s.io", "images", "tag", "--force", scenario.stage.image, image]
        scenario.cluster.node_exec(node, *tag)
    return image


def finish_preparing(scenario):
    edit(scenario, newWorkers={"podTemplate": None})


def schedule(scenario, role):
    """Let one pod made from the UNSCHEDULED overlay run."""
    labels = names.pod_labels("artifacts", role)

    def is_waiting(pod):
        return pod["spec"].get("schedulingGates") and "deletionTimestamp" not in pod["metadata"]

    pod = scenario.wait("Pod", is_waiting, labels=labels)
    scenario.api.patch("Pod", name_of(pod), {"spec": {"schedulingGates": None}})


def kill(scenario, pod):
    """End a stubborn old worker for good."""
    wait_signalled(scenario, pod)
    scenario.cluster.signal_pod(pod, "SIGKILL")


def point_secret_at(scenario, url):
    scenario.api.patch("Secret", manifests.SECRET, {"stringData": {"DATABASE_URL": url}})
    wake(scenario)


def wake(scenario):
    """At rest the operator reads Secrets and the database only every few seconds."""
    with suppress(ApiError):
        change = {"metadata": {"annotations": {"tests/woken": secrets.token_hex(4)}}}
        scenario.api.patch("DeletionCutover", "artifacts", change)


def wait_blocked(scenario, reason, about, name="artifacts"):
    """The blocker with this reason whose message says `about`."""

    def find(status):
        found = (each for each in status.get("blockers", []) if each["reason"] == reason)
        return next((each for each in found if about in each["message"]), None)

    what = f"blocker {reason} about {about}"
    blocker = find(scenario.wait_status(find, name, what=what)["status"])
    assert blocker["object"] in blocker["message"]
    assert blocker["command"].startswith("kubectl ")
    return blocker


def wait_warning(scenario):
    [warning] = scenario.wait_status(lambda status: status["warnings"])["status"]["warnings"]
    return warning


def wait_ready(scenario):
    scenario.wait_status(lambda status: status.get("phase") == "Active" and not status["blockers"])


def wait_signoff(scenario, signoff, *states):
    """The operator's record of a sign-off, once it is in one of these states."""

    def find(status):
        records = (each for each in status["signoffs"] if each["name"] == name_of(signoff))
        return next((each for each in records if each["state"] in states), None)

    return find(scenario.wait_status(find, what=f"a sign-off to be {states}")["status"])


def follow(scenario, blocker, *extra, user=None):
    """Run a blocker's command as it is printed."""
    return scenario.kubectl(*shlex.split(blocker["command"])[1:], *extra, user=user)


def proofs(status):
    return {pod["uid"]: pod.get("proof") for pod in status["pods"]}


@contextmanager
def long_transaction(scenario):
    """An application's open write, which keeps the gate from its locks."""
    with psycopg.connect(scenario.url) as connection:
        connection.execute("lock table legal_holds in row exclusive mode")
        yield


@contextmanager
def database_down(scenario):
    scenario.stage.postgres.stop()
    try:
        wake(scenario)
        yield
    finally:
        scenario.stage.postgres.start()


@contextmanager
def repeating(action, interval):
    """Run `action` in the background until the block ends. What it raises fails the test."""
    done = threading.Event()

    def repeat():
        action()
        while not done.wait(interval):
            action()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        running.result()


@contextmanager
def other_database(scenario):
    """Point the Secret at a second copy of the application's schema, which must stay untouched."""
    postgres = scenario.stage.postgres
    name = scenario.stage.new_database()
    point_secret_at(scenario, scenario.stage.pod_url(name))
    try:
        yield
        with postgres.connect(name) as other:
            assert other.execute("select to_regnamespace('deletion_cutover')").fetchone() == (None,)
    finally:
        point_secret_at(scenario, scenario.pod_url)
        postgres.drop_database(name)
