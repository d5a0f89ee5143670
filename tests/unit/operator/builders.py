"""Kubernetes objects and worlds, as small as each test can bear."""

from dataclasses import replace
from datetime import UTC, datetime

from cutover_operator.cluster.pods import read_pod
from cutover_operator.cluster.views import Container, Workload
from cutover_operator.decision.blockers import Blockers
from cutover_operator.decision.world import World
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.plan import Requirement
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.signoff import CutoverSignoff
from fence_db.facts import DatabaseFacts, Rehearsal

START = datetime(2030, 1, 1, tzinfo=UTC)
OWNER = "app/artifacts/cutover-uid"
OLD = "Deployment/worker"
MIGRATIONS = {"0001": "checksum"}
DATABASE_DOWN = Blockers("app", "artifacts").database(Reason.DATABASE_UNAVAILABLE, "app-db", "down")
SELECTOR = (Requirement(key="app", operator="In", values=["worker"]),)
WRITING = (Container({}, frozenset({"artifacts"})),)


def cutover(**parts):
    spec = {
        "database": {"secretKeyRef": {"name": "app-db", "key": "DATABASE_URL"}},
        "storage": {"claimName": "artifacts"},
        "oldWorkers": {
            "workloads": [{"kind": "Deployment", "name": "worker"}],
            "externalHosts": [],
        },
        "newWorkers": {"image": "new:1"},
    }
    metadata = {"name": "artifacts", "namespace": "app", "uid": "cutover-uid", "generation": 1}
    metadata["creationTimestamp"] = START
    spec = {part: fields | parts.get(part, {}) for part, fields in spec.items()}
    return DeletionCutover.model_validate({"metadata": metadata, "spec": spec})


def signoff(subject, kind, signer, serial, now=START, **spec):
    metadata = {"name": f"s{serial}", "uid": f"s{serial}", "resourceVersion": str(serial)}
    bound = {
        "cutoverName": subject.metadata.name,
        "cutoverUid": subject.metadata.uid,
        "attempt": subject.status.attempt,
        "planDigest": subject.status.plan_digest,
    }
    return CutoverSignoff.model_validate(
        {
            "metadata": metadata | {"creationTimestamp": now},
            "spec": {"type": kind, "signer": signer} | bound | spec,
        }
    )


def pod_body(name, app="worker", node="node-a"):
    """A running pod of the Deployment `app`, which can write the volume."""
    owner = {"kind": "ReplicaSet", "name": f"{app}-5d4f", "controller": True}
    mount = {"name": "data", "mountPath": "/data"}
    return {
        "metadata": {
            "name": name,
            "uid": f"uid-{name}",
            "labels": {"app": app, "pod-template-hash": "5d4f"},
            "ownerReferences": [owner],
            "finalizers": [],
        },
        "spec": {
            "nodeName": node,
            "containers": [{"name": "main", "image": "old:1", "volumeMounts": [mount]}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "artifacts"}}],
        },
        "status": pod_status("Running", {"running": {}}) if node else {"phase": "Pending"},
    }


def pod_status(phase, state, ready_reason=None):
    return {
        "phase": phase,
        "conditions": [{"type": "ContainersReady", "reason": ready_reason}],
        "containerStatuses": [{"name": "main", "state": state}],
    }


def terminated(at=START, code=0):
    return {"terminated": {"exitCode": code, "finishedAt": at.isoformat()}}


def pod(name="worker-5d4f-bcdfg", app="worker", **facts):
    return replace(read_pod(pod_body(name, app)), **facts)


def workload(replicas=2, version="1"):
    return Workload(
        OLD, replicas, version, SELECTOR, ["old:1"], WRITING, {"app": "worker"}, bool(replicas)
    )


def world(**facts):
    plain = World(
        START,
        cutover(),
        MIGRATIONS,
        workloads={OLD: workload()},
        pods=[pod()],
        pods_are_fresh=True,
        database=DatabaseFacts("database-1", START),
        rehearsal=Rehearsal(),
    )
    return replace(plain, **facts)
