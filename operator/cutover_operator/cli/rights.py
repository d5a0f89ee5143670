"""Which of the chart's roles has a right that the API has found missing."""

import re

_APPROVERS = "release-approver", "security-approver"
_STEERING = *_APPROVERS, "responder"

# For each verb and resource that a command uses, the least roles that have it.
ROLES: dict[tuple[str, str], tuple[str, ...]] = {
    ("get", "deletioncutovers"): ("viewer",),
    ("list", "deletioncutovers"): ("viewer",),
    ("sign-release", "deletioncutovers"): ("release-approver",),
    ("sign-security", "deletioncutovers"): ("security-approver",),
    ("sign-stopped", "deletioncutovers"): _STEERING,
    ("pause", "deletioncutovers"): _STEERING,
    ("resume", "deletioncutovers"): _STEERING,
    ("abort", "deletioncutovers"): _STEERING,
    ("handle-holds", "deletioncutovers"): ("hold-manager",),
    ("create", "cutoversignoffs"): (*_STEERING, "hold-manager"),
    ("get", "pods"): ("responder", "hold-manager"),
    ("list", "pods"): ("responder",),
    ("create", "pods"): ("responder",),
    ("get", "pods/exec"): ("responder", "hold-manager"),
    ("create", "pods/exec"): ("responder", "hold-manager"),
}

# RBAC's words, and the guard policy's.
_MISSING = re.compile(r"""(?:cannot|lacks the verb) ([\w-]+) (?:resource "([\w/]+)"|on (\w+)/)""")


def explained(refusal: str) -> str:
    if not (found := _MISSING.search(refusal)):
        return refusal
    verb, resource = found[1], found[2] or found[3]
    if 'in the namespace "default"' in refusal:
        refusal += ". If you meant another namespace, pass -n"
    if roles := ROLES.get((verb, resource)):
        return f"{refusal}. The chart's role {' or '.join(roles)} has that right"
    return f"{refusal}. Kubernetes' own role edit has that right"
