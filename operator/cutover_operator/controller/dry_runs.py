"""Asks the API server what it would do, and asks again only when the question changes."""

import time
from collections.abc import Callable, Hashable

from cutover_operator import admission, names, templates
from cutover_operator.controller.api import Api
from cutover_operator.decision import matching
from cutover_operator.decision.world import Doubt
from cutover_operator.kube import KubeError
from cutover_operator.models.base import Json
from cutover_operator.models.cutover import DeletionCutover
from cutover_operator.models.plan import Terms
from cutover_operator.models.signoff import CutoverSignoff

# How long a denial counts as proof that the lock holds.
_LOCK_PROOF_SECONDS = 15
# An API server learns of a new lock from its own watch, a moment after the write.
_CACHE_WAITS = (0.05, 0.1, 0.2, 0.4)


class DryRuns:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._passed: dict[str, tuple[Hashable, float]] = {}

    def guard(self, signoffs: list[CutoverSignoff]) -> Doubt | None:
        """Runs after the sign-offs were read, so it speaks for the time of the newest."""
        question = frozenset(signoff.metadata.uid for signoff in signoffs)
        return self._once("guard", question, lambda: self._probe(admission.guard_probe()))

    def lock(self, cutover: DeletionCutover, terms: Terms, lock: Json) -> Doubt | None:
        spec = templates.pod_template(cutover)["spec"]
        rules = matching.rules(terms.old_workloads)
        probes = admission.lock_probes(cutover.metadata.name, rules, spec)
        question = lock["metadata"]["resourceVersion"], terms.digest()

        def ask() -> Doubt | None:
            waits = iter(_CACHE_WAITS)
            for probe in probes:
                while doubt := self._probe(probe):
                    if not (wait := next(waits, None)):
                        return doubt
                    time.sleep(wait)
            return None

        return self._once("lock", question, ask, _LOCK_PROOF_SECONDS)

    def workers(self, cutover: DeletionCutover) -> Doubt | None:
        """Finds a mistyped overlay, a quota or a pod security rule before anything is stopped."""
        metadata = {"name": names.workers_name(cutover.metadata.name)}
        template = templates.pod_template(cutover)
        pod = template | {"apiVersion": "v1", "kind": "Pod"}
        pod["metadata"] = template["metadata"] | metadata

        def ask() -> Doubt | None:
            try:
                self._api.create(pod, dryRun="All", fieldValidation="Strict")
                self._api.apply(templates.deployment(cutover), dryRun="All")
            except KubeError as error:
                if not error.status:
                    raise
                return Doubt(str(error), admitted=False)
            return None

        return self._once("workers", templates.workers_revision(cutover), ask)

    def _once(
        self,
        topic: str,
        question: Hashable,
        ask: Callable[[], Doubt | None],
        seconds: float = float("inf"),
    ) -> Doubt | None:
        asked, until = self._passed.get(topic, (None, 0))
        if asked == question and time.monotonic() < until:
            return None
        self._passed.pop(topic, None)
        if not (doubt := ask()):
            self._passed[topic] = question, time.monotonic() + seconds
        return doubt

    def _probe(self, probe: admission.Probe) -> Doubt | None:
        try:
            self._api.create(probe.body, dryRun="All")
        except KubeError as error:
            if not error.status:
                raise
            return None if probe.proves_enforcement(str(error)) else Doubt(str(error), False)
        return Doubt("a dry run that it must deny was admitted", admitted=True)
