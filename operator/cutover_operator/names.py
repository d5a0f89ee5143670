"""Names, labels and ports that the operator, the plugin and the chart agree on."""

import re
from typing import Literal

GROUP = "deletioncutover.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
CUTOVERS = "deletioncutovers"
SIGNOFFS = "cutoversignoffs"

CUTOVER_LABEL = f"{GROUP}/cutover"
ROLE_LABEL = f"{GROUP}/role"
Role = Literal["worker", "preflight", "toolbox"]

CLEANUP_FINALIZER = f"{GROUP}/cleanup"
# No node has this label, so a DaemonSet that asks for it wants no pod.
NO_NODE_LABEL = f"{GROUP}/stopped"
REVISION_ANNOTATION = f"{GROUP}/revision"
GENERATION_ANNOTATION = f"{GROUP}/generation"
LOGIN_ANNOTATION = f"{GROUP}/database-login"
NUDGE_ANNOTATION = f"{GROUP}/restored-at"
FIELD_MANAGER = "deletion-cutover"

WORKER_CONTAINER = "worker"
WORKER_PORT = 3001
STORAGE_ROOT = "/data/artifacts"
# In a hold desk's pod: whose it is.
DESK_USER_VARIABLE = "HOLD_DESK_USER"


NAME_PATTERN, LONGEST_NAME = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", 253


def is_valid(name: str) -> bool:
    return len(name) <= LONGEST_NAME and bool(re.fullmatch(NAME_PATTERN, name))


def workers_name(cutover: str) -> str:
    return f"{cutover}-unlink-worker"


def preflight_name(cutover: str) -> str:
    return f"{cutover}-preflight"


def pod_labels(cutover: str, role: Role) -> dict[str, str]:
    return {CUTOVER_LABEL: cutover, ROLE_LABEL: role}


def workers_selector(cutover: str) -> str:
    return ",".join(f"{key}={value}" for key, value in pod_labels(cutover, "worker").items())


def proof_finalizer(cutover_uid: str) -> str:
    """One for each cutover, so that none can release a pod whose proof another still needs."""
    return f"{GROUP}/proof-{cutover_uid}"
