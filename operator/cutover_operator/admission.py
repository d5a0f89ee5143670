"""The lock that denies old-worker pods, and the dry runs that prove the policies enforce it.

A lock is an empty LimitRange whose annotations the chart's admission policy reads. The API server
already caches that kind, a namespace's editors cannot write it, and no uninstall can remove the
kind itself, which would make the policy fail for every pod. Nothing owns a lock, so it outlives its
DeletionCutover. This module builds objects and reads answers; it sends nothing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal, Self

Json = dict[str, Any]

STAGE_LABEL = "deletioncutover.io/lock"
_CLAIM = "deletioncutover.io/claim"
_RULE = "old.deletioncutover.io/"
_ENV = "env.deletioncutover.io/"
_PROBE = "deletion-cutover-probe"
_JOB_NAME = "batch.kubernetes.io/job-name"


@dataclass(frozen=True, order=True)
class Term:
    """A label requirement, a pod's own name, or the CronJob that scheduled the pod."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Named", "ScheduledBy"]
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.key} {self.operator} {','.join(self.values)}"


@dataclass(frozen=True)
class Rule:
    """Denies pods that meet every term. After the gate, `allow_with_env` makes an exception."""

    workload: str
    terms: tuple[Term, ...]
    allow_with_env: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.terms:
            raise ValueError(f"{self.workload} has an empty selector, which would deny every pod")

    @classmethod
    def selecting(cls, workload: str, selector: Json, env: Mapping[str, str] | None = None) -> Self:
        """The pods that a LabelSelector matches."""
        labels = selector.get("matchLabels") or {}
        terms = [Term(key, "In", (value,)) for key, value in labels.items()]
        terms += [
            Term(each["key"], each["operator"], tuple(sorted(each.get("values") or ())))
            for each in selector.get("matchExpressions") or ()
        ]
        return cls(workload, tuple(sorted(terms)), env or {})

    @classmethod
    def bare_pod(cls, name: str, env: Mapping[str, str] | None = None) -> Self:
        return cls(f"Pod/{name}", (Term("pod", "Named", (name,)),), env or {})

    @classmethod
    def cron_job(cls, name: str, env: Mapping[str, str] | None = None) -> Self:
        """A CronJob has no selector, but its Jobs are named after it and the scheduled minute."""
        return cls(f"CronJob/{name}", (Term(_JOB_NAME, "ScheduledBy", (name,)),), env or {})

    @property
    def text(self) -> str:
        return "\n".join([self.workload, *map(str, self.terms)])

    @property
    def id(self) -> str:
        return sha256(self.text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Probe:
    """An object to create with `dryRun=All`. The policy under test must deny it."""

    resource: Literal["pods", "limitranges"]
    body: Json
    denial: str

    def proves_enforcement(self, error_message: str | None) -> bool:
        """Pass the API's error, or None if it admitted the object. Other errors prove nothing."""
        return error_message is not None and self.denial in error_message


def lock_name(cutover: str) -> str:
    return f"deletion-cutover-{cutover}"


def is_gated(lock: Json | None) -> bool:
    return lock is not None and lock["metadata"].get("labels", {}).get(STAGE_LABEL) == "gated"


def desired_lock(
    cutover: str, claim: str, rules: Iterable[Rule], *, gated: bool, existing: Json | None
) -> Json:
    """The lock to create, or to put over `existing`, which it equals if there is nothing to do.

    Once gated, a lock stays gated and keeps every rule that it has had.
    """
    lock = existing or _limit_range(lock_name(cutover), "held")
    metadata = lock["metadata"]
    by_id = {rule.id: rule for rule in rules}

    def is_kept(key: str) -> bool:
        if not key.startswith((_RULE, _ENV)):
            return True
        return is_gated(existing) and key.partition("/")[2].partition(".")[0] not in by_id

    annotations = {
        key: text for key, text in metadata.get("annotations", {}).items() if is_kept(key)
    }
    annotations[_CLAIM] = claim
    for rule in by_id.values():
        annotations[_RULE + rule.id] = rule.text
        if gated:
            for index, (name, value) in enumerate(sorted(rule.allow_with_env.items())):
                annotations[f"{_ENV}{rule.id}.{index}"] = f"{name}={value}"
    stage = "gated" if gated or is_gated(existing) else "held"
    labels = metadata.get("labels", {}) | {STAGE_LABEL: stage}
    return lock | {"metadata": metadata | {"labels": labels, "annotations": annotations}}


def guard_probe() -> Probe:
    """Proves that the one policy which guards sign-offs, authors, status and locks is live."""
    return Probe("limitranges", _limit_range(_PROBE, "probe"), "a lock is either held or gated")


def lock_probes(cutover: str, rules: Iterable[Rule], pod_spec: Json) -> list[Probe]:
    """One for each rule. `pod_spec` must be one that the cluster's other policies admit."""
    return [
        Probe(
            "pods",
            {"apiVersion": "v1", "kind": "Pod", "metadata": _example(rule), "spec": pod_spec},
            f"{rule.workload} is locked out by LimitRange/{lock_name(cutover)}:",
        )
        for rule in rules
    ]


def _limit_range(name: str, stage: str) -> Json:
    metadata = {"name": name, "labels": {STAGE_LABEL: stage}}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": {"limits": []}}


def _example(rule: Rule) -> Json:
    """The metadata of a pod that the rule matches."""
    name, labels = _PROBE, {}
    for term in rule.terms:
        if term.operator == "Named":
            name = term.values[0]
        elif term.operator == "ScheduledBy":
            labels[term.key] = f"{term.values[0]}-0"
        elif term.operator in ("In", "Exists"):
            labels[term.key] = _value_for(term.key, rule.terms)
    return {"name": name, "labels": labels}


def _value_for(key: str, terms: Iterable[Term]) -> str:
    allowed = [set(term.values) for term in terms if term.key == key and term.operator == "In"]
    refused = {
        v for term in terms if term.key == key and term.operator == "NotIn" for v in term.values
    }
    candidates = set.intersection(*allowed) if allowed else {_PROBE}
    return min(candidates - refused, default=_PROBE)
