"""`python -m hack.state_diagram` draws the operator's tables of stages into their page."""

import re
from itertools import groupby, pairwise

from cutover_operator.decision import stages
from hack.cluster.shell import REPOSITORY

PAGE = REPOSITORY / "docs/architecture.md"
_DRAWN = re.compile(
    r"(?<=<!-- Drawn from decision/stages.py by `make manifests`. -->\n)```.*?```", re.S
)


def diagram():
    path = [*stages.BEFORE_GATE, *stages.AFTER_GATE]
    lines = []
    for phase, its_stages in groupby([*path, *stages.ABORT], lambda stage: stage.phase):
        boxes = [
            f'    {_name(each)}["<b>{_name(each)}</b>: {each.done_when}"]' for each in its_stages
        ]
        lines += [f"subgraph {phase}", *boxes, "end"]
    for table in stages.BEFORE_GATE, stages.AFTER_GATE, stages.ABORT:
        lines += [f"{_name(first)} --> {_name(then)}" for first, then in pairwise(table)]
    lines += [
        'begin(["each pass first records what it has seen"])',
        f'begin -->|"otherwise"| {_name(stages.BEFORE_GATE[0])}',
        f'begin -->|"the gate has passed"| {_name(stages.AFTER_GATE[0])}',
        f'begin -->|"an Abort is asked for"| {_name(stages.ABORT[0])}',
    ]
    return "\n".join(["```mermaid", "flowchart TD", *(f"    {line}" for line in lines), "```"])


def page():
    return _DRAWN.sub(lambda _: diagram(), PAGE.read_text())


def _name(stage):
    return stage.run.__name__


if __name__ == "__main__":
    PAGE.write_text(page())
