"""The lock that denies old-worker pods. This module builds it, and sends nothing.

A lock is an empty LimitRange whose annotations the chart's admission policy reads. The API server
already caches that kind, a namespace's editors cannot write it, and no uninstall can remove the
kind itself, which would make the policy fail for every pod. Nothing owns a lock, so it outlives its
DeletionCutover.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Literal, Self

from cutover_operator.cluster import kinds
from cutover_operator.resources.base import Json
from cutover_operator.resources.plan import PlannedWorkload

STAGE_LABEL = "deletioncutover.io/lock"
PROBE = "deletion-cutover-probe"
_CLAIM = "deletioncutover.io/claim"
_RULE = "old.deletioncutover.io/"
_ENV = "env.deletioncutover.io/"
_JOB_NAME = "batch.kubernetes.io/job-name"
# One word, which a policy that does not know it takes for true.
_WRITES_CLAIM = "WritesClaim"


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
    only_writers: bool = False

    def __post_init__(self) -> None:
        if not self.terms:
            raise ValueError(f"{self.workload} has an empty selector, which would deny every pod")

    @property
    def text(self) -> str:
        words = [_WRITES_CLAIM] if self.only_writers else []
        return "\n".join([self.workload, *map(str, self.terms), *words])

    @property
    def id(self) -> str:
        return sha256(self.text.encode()).hexdigest()[:12]

    def example(self, labels: Mapping[str, str]) -> tuple[str, dict[str, str]]:
        """The name and labels of a pod that it matches, with as many of `labels` as can stay."""
        keys = {term.key for term in self.terms}
        name, found = PROBE, {key: text for key, text in labels.items() if key not in keys}
        for term in self.terms:
            if term.operator == "Named":
                name = term.values[0]
            elif term.operator == "ScheduledBy":
                found[term.key] = f"{term.values[0]}-0"
            elif term.operator in ("In", "Exists"):
                found[term.key] = self._value_for(term.key)
        return name, found

    def _value_for(self, key: str) -> str:
        terms = [term for term in self.terms if term.key == key]
        allowed = [set(term.values) for term in terms if term.operator == "In"]
        refused = {value for term in terms if term.operator == "NotIn" for value in term.values}
        candidates = set.intersection(*allowed) if allowed else {PROBE}
        return min(candidates - refused, default=PROBE)


@dataclass(frozen=True)
class Lock:
    name: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str] = field(default_factory=dict)
    version: str | None = None

    @classmethod
    def read(cls, body: Json) -> Self:
        metadata = body["metadata"]
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        return cls(metadata["name"], labels, annotations, metadata["resourceVersion"])

    @property
    def is_gated(self) -> bool:
        return self.labels.get(STAGE_LABEL) == "gated"

    def body(self) -> Json:
        metadata = {"name": self.name, "labels": self.labels, "annotations": self.annotations}
        if self.version:
            metadata["resourceVersion"] = self.version
        spec: Json = {"limits": []}
        return {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": spec}


def name_for(cutover: str) -> str:
    return f"deletion-cutover-{cutover}"


def rules_for(workloads: Iterable[PlannedWorkload]) -> list[Rule]:
    found = []
    for workload in workloads:
        name, env = str(workload), workload.allow_with_env or {}
        if how := kinds.of(workload).named_by:
            term = Term("pod" if how == "Named" else _JOB_NAME, how, (workload.name,))
            found.append(Rule(name, (term,), env))
        if terms := [Term(r.key, r.operator, tuple(sorted(r.values))) for r in workload.selector]:
            found.append(Rule(name, tuple(sorted(terms)), env, bool(workload.only_writers)))
    return found


def desired(
    cutover: str, claim: str, rules: Iterable[Rule], *, gated: bool, existing: Lock | None
) -> Lock:
    """The lock to create, or to put over `existing`, which it equals if there is nothing to do.

    Once gated, a lock stays gated and keeps every rule that it has had.
    """
    lock = existing or Lock(name_for(cutover), {})
    by_id = {rule.id: rule for rule in rules}

    def is_kept(key: str) -> bool:
        if not key.startswith((_RULE, _ENV)):
            return True
        return lock.is_gated and key.partition("/")[2].partition(".")[0] not in by_id

    annotations = {key: text for key, text in lock.annotations.items() if is_kept(key)}
    annotations[_CLAIM] = claim
    for rule in by_id.values():
        annotations[_RULE + rule.id] = rule.text
        if gated:
            for index, (name, value) in enumerate(sorted(rule.allow_with_env.items())):
                annotations[f"{_ENV}{rule.id}.{index}"] = f"{name}={value}"
    labels = {**lock.labels, STAGE_LABEL: "gated" if gated or lock.is_gated else "held"}
    return Lock(lock.name, labels, annotations, lock.version)
