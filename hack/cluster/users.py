"""Real users of the cluster: each has a client certificate from the cluster's own authority."""

import base64
import json
import tempfile
from pathlib import Path

import yaml

from hack.cluster.shell import run


def write_kubeconfig(cluster, path, namespace, user=None):
    """A kubeconfig that defaults to `namespace`, for `user` or else for the administrator."""
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    if user:
        config["users"][0]["user"] = _credentials(cluster, user)
    path.touch(mode=0o600)
    path.write_text(json.dumps(config))
    return path


def _credentials(cluster, user):
    with tempfile.TemporaryDirectory() as folder:
        authority = ["cat", "/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/pki/ca.key"]
        Path(folder, "ca").write_text(cluster.node_exec(cluster.control_plane, *authority).stdout)
        request = ["openssl", "req", "-x509", "-days", "30", "-noenc", "-CA", "ca", "-CAkey", "ca"]
        request += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={user}"]
        request += ["-addext", "basicConstraints=CA:FALSE"]
        run(*request, "-keyout", "key", "-out", "certificate", cwd=folder)
        return {
            f"client-{part}-data": base64.b64encode(Path(folder, part).read_bytes()).decode()
            for part in ("key", "certificate")
        }
