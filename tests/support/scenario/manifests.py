"""The objects that a scenario starts from, as plain dicts for a test to edit."""

from cutover_operator.names import API_VERSION, STORAGE_ROOT

CLAIM = "artifacts"
SECRET = "app-db"
SECRET_KEY_REF = {"name": SECRET, "key": "DATABASE_URL"}
RBAC = "rbac.authorization.k8s.io"


def manifest(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def volume(name, path, namespace, claim):
    """A PersistentVolume and its claim, which name each other and so bind at once."""
    size = {"storage": "1Gi"}
    common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    offer = {
        "capacity": size,
        "hostPath": {"path": str(path), "type": "Directory"},
        "claimRef": {"namespace": namespace, "name": claim},
    }
    request = {"resources": {"requests": size}, "volumeName": name}
    return [
        manifest("v1", "PersistentVolume", name, spec=common | offer),
        manifest("v1", "PersistentVolumeClaim", claim, spec=common | request),
    ]


def old_pod_template(image, name, env, node):
    values = {
        "ARTIFACT_STORAGE_ROOT": STORAGE_ROOT,
        # Old workers keep pace with a small queue, and leave the processor to the test.
        "OLD_WORKER_UNLINK_MS": "200",
    }
    container = {
        "name": "worker",
        "image": image,
        "env": [
            {"name": "DATABASE_URL", "valueFrom": {"secretKeyRef": dict(SECRET_KEY_REF)}},
            *({"name": key, "value": str(value)} for key, value in (values | env).items()),
        ],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": CLAIM, "mountPath": STORAGE_ROOT}],
    }
    spec = {
        "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [{"name": CLAIM, "persistentVolumeClaim": {"claimName": CLAIM}}],
    }
    if node:
        spec["nodeSelector"] = {"kubernetes.io/hostname": node}
    return {"metadata": {"labels": {"app": name}}, "spec": spec}


def deployment(name, replicas, template):
    selector = {"matchLabels": dict(template["metadata"]["labels"])}
    spec = {"replicas": replicas, "selector": selector, "template": template}
    return manifest("apps/v1", "Deployment", name, spec=spec)


def cutover(name, image, overrides):
    spec = {
        "database": {"secretKeyRef": dict(SECRET_KEY_REF)},
        "storage": {"claimName": CLAIM},
        "oldWorkers": {
            "workloads": [{"kind": "Deployment", "name": "worker"}],
            "externalHosts": [],
        },
        "newWorkers": {"image": image, "replicas": 2},
    }
    spec = {part: fields | overrides.pop(part, {}) for part, fields in spec.items()} | overrides
    return manifest(API_VERSION, "DeletionCutover", name, spec=spec)


def signoff(subject, kind, signer, overrides):
    spec = {
        "type": kind,
        "cutoverName": subject["metadata"]["name"],
        "cutoverUid": subject["metadata"]["uid"],
        "attempt": subject["status"]["attempt"],
        "planDigest": subject["status"]["planDigest"],
        "signer": signer,
    }
    return {
        "apiVersion": API_VERSION,
        "kind": "CutoverSignoff",
        "metadata": {"generateName": f"{kind.lower()}-"},
        "spec": spec | overrides,
    }


def role_binding(name, user, role_kind, role):
    return manifest(
        f"{RBAC}/v1",
        "RoleBinding",
        name,
        subjects=[{"apiGroup": RBAC, "kind": "User", "name": user}],
        roleRef={"apiGroup": RBAC, "kind": role_kind, "name": role},
    )
