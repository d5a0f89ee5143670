"""Tells of each new phase and each new obstacle, as an Event and in the log."""

import logging
from collections.abc import Iterator

from cutover_operator.cluster import writes
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import KubeError
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.status import CutoverStatus

_log = logging.getLogger(__name__)


def announce(api: Api, cutover: DeletionCutover, earlier: CutoverStatus) -> None:
    metadata = cutover.metadata
    for kind, reason, message in _news(earlier, cutover.status):
        _log.info("%s/%s: %s: %s", metadata.namespace, metadata.name, reason, message)
        try:
            writes.post_event(api, cutover, kind, reason, message)
        except KubeError as error:
            _log.warning("%s/%s: no event posted: %s", metadata.namespace, metadata.name, error)
            return


def _news(earlier: CutoverStatus, status: CutoverStatus) -> Iterator[tuple[str, str, str]]:
    for entry in status.timeline:
        if entry not in earlier.timeline:
            yield "Normal", entry.phase, f"Attempt {entry.attempt} entered {entry.phase}."
    told = {
        (b.reason, b.object) for b in earlier.blockers + earlier.warnings if not b.self_clearing
    }
    for blocker in status.blockers + status.warnings:
        routine = blocker.self_clearing or blocker.reason == Reason.SIGNOFF_MISSING
        if not routine and (blocker.reason, blocker.object) not in told:
            yield "Warning", blocker.reason, f"{blocker.message} Run: {blocker.command}"
