"""Asking the API server what it would do. None means that it did as it must."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from cutover_operator import names
from cutover_operator.cluster import lock, templates, writes
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import KubeError
from cutover_operator.cluster.lock import Lock, Rule
from cutover_operator.cluster.views import Doubt
from cutover_operator.resources.base import Json
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.spec import OldWorkload

# An API server learns of a new lock from its own watch, a moment after the write.
_CACHE_WAITS = (0.05, 0.1, 0.2, 0.4)


@dataclass(frozen=True)
class Probe:
    """An object that the policy under test must deny."""

    body: Json
    denial: str

    def proves_enforcement(self, error_message: str | None) -> bool:
        """Pass the API's error, or None if it admitted the object. Other errors prove nothing."""
        return error_message is not None and self.denial in error_message


def guard_probe() -> Probe:
    """For the one policy that guards sign-offs, authors, status and locks."""
    body = Lock(lock.PROBE, {lock.STAGE_LABEL: "probe"}).body()
    return Probe(body, "a lock is either held or gated")


def lock_probes(cutover: DeletionCutover, rules: Iterable[Rule]) -> list[Probe]:
    labels, by = templates.outline(cutover).labels, lock.name_for(cutover.metadata.name)
    return [
        Probe(
            templates.sample_pod(cutover, *rule.example(labels)),
            f"{rule.workload} is locked out by LimitRange/{by}:",
        )
        for rule in rules
    ]


def try_guard(api: Api) -> Doubt | None:
    return _try(api, guard_probe())


def try_lock(api: Api, cutover: DeletionCutover, rules: Iterable[Rule]) -> Doubt | None:
    waits = iter(_CACHE_WAITS)
    for probe in lock_probes(cutover, rules):
        while doubt := _try(api, probe):
            if not (wait := next(waits, None)):
                return doubt
            time.sleep(wait)
    return None


def try_workers(api: Api, cutover: DeletionCutover) -> str | None:
    """Finds a mistyped overlay, a quota or a pod security rule before anything is stopped."""
    name, labels = names.workers_name(cutover.metadata.name), templates.outline(cutover).labels
    pod, deployment = templates.sample_pod(cutover, name, labels), templates.deployment(cutover)
    return _refusal(api, pod) or _refusal(api, deployment)


def try_hand_back(api: Api, workload: OldWorkload, claim: str) -> str | None:
    try:
        writes.hand_back(api, workload, claim, 1, dry_run=True)
    except KubeError as error:
        if error.status in (0, 409):
            raise
        return str(error)
    return None


def _try(api: Api, probe: Probe) -> Doubt | None:
    if (refusal := _refusal(api, probe.body)) is None:
        return Doubt("a dry run that it must deny was admitted", admitted=True)
    return None if probe.proves_enforcement(refusal) else Doubt(refusal, admitted=False)


def _refusal(api: Api, body: Json) -> str | None:
    try:
        api.create(body, dry_run=True)
    except KubeError as error:
        if not error.status:
            raise
        # A name is found to be taken only after admission has passed.
        return None if error.status == 409 else str(error)
    return None
