"""The metrics, from a scrape of the real collectors. Only the database and the cluster are fake."""

from collections import defaultdict
from unittest.mock import MagicMock, patch

from cutover_operator.controller.monitoring import CutoverCollector
from fence_db.markdown import code, table
from fence_db.observe import inventory
from fence_db.observe.metrics import FenceCollector
from unlink_worker.metrics import Outcomes, QueueCollector, SpaceCollector

_ON_EVERY_SERIES = "namespace", "cutover"
_MOST_VALUES_SHOWN = 6


def of_fences():
    with patch.object(inventory, "fences"):
        return _scrape(FenceCollector(lambda: [((), MagicMock())]))


def of_workers():
    queue = MagicMock(waiting=dict.fromkeys(inventory.CAUSES, (0, 0)))
    with patch.object(inventory, "queue", return_value=queue):
        return _scrape(Outcomes(), QueueCollector(None), SpaceCollector(MagicMock(root="/")))


def of_operator():
    loop = MagicMock(is_stuck=False)
    loop.cutover.status.blockers, loop.cutover.status.warnings = [MagicMock()], []
    return _scrape(CutoverCollector(MagicMock(loops=[loop])))


def _scrape(*collectors):
    rows = [
        (code(family.samples[0].name), _labels(family), f"{family.documentation.rstrip('.')}.")
        for collector in collectors
        for family in collector.collect()
    ]
    return table(["Metric", "Labels", "Meaning"], rows)


def _labels(family):
    labels = defaultdict(list)
    for sample in family.samples:
        for name, value in sample.labels.items():
            labels[name].append(value)
    return "; ".join(
        f"`{name}`: {', '.join(map(code, values))}"
        if 1 < len(values) <= _MOST_VALUES_SHOWN
        else f"`{name}`"
        for name, values in labels.items()
        if name not in _ON_EVERY_SERIES
    )
