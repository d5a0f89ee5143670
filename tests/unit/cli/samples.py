"""Cutovers as the API would give them."""

from datetime import UTC, datetime, timedelta

from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.plan import Terms

START = datetime(2027, 1, 1, 12, tzinfo=UTC)
TERMS = {
    "oldWorkloads": [{"kind": "Deployment", "name": "worker", "images": ["app:1"]}],
    "externalHosts": [],
    "claimName": "artifacts",
    "otherWriters": [],
    "newImage": "deletion-cutover:0.1.0",
    "databaseIdentity": "db-1",
    "migrations": [{"name": "0104", "checksum": "abc"}],
}
DIGEST = Terms.model_validate(TERMS).digest()
SPEC = {
    "database": {"secretKeyRef": {"name": "app-db", "key": "DATABASE_URL"}},
    "storage": {"claimName": "artifacts"},
    "oldWorkers": {"workloads": [{"kind": "Deployment", "name": "worker"}], "externalHosts": []},
    "newWorkers": {"image": "deletion-cutover:0.1.0"},
}


def at(seconds):
    return START + timedelta(seconds=seconds)


def cutover(generation=1, spec=SPEC, **status):
    metadata = {"name": "artifacts", "namespace": "app", "uid": "u-1", "generation": generation}
    usual = {"observedGeneration": 1, "planDigest": DIGEST, "plan": {"terms": TERMS}}
    return DeletionCutover.model_validate(
        {"metadata": metadata, "spec": spec, "status": usual | status}
    )


def signoff(kind, state="Counted", **fields):
    return {
        "name": "s",
        "uid": "s-1",
        "type": kind,
        "signer": "release-manager",
        "signedAt": START,
        "attempt": 1,
        "planDigest": DIGEST,
        "state": state,
    } | fields


def pod(name, proof=None, **fields):
    return {"name": name, "uid": f"{name}-uid", "workload": "Deployment/worker"} | (
        {"proof": proof} | fields
    )


def blocker(reason, name, message="is in the way", **fields):
    return {"reason": reason, "object": name, "message": message, "command": "kubectl x"} | fields


def ready():
    condition = {"type": "Ready", "status": "True", "reason": "Active", "message": ""}
    return [condition | {"lastTransitionTime": START, "observedGeneration": 1}]
