"""The operator's tables of stages, as a diagram."""

from itertools import groupby, pairwise

from cutover_operator.decision.stages import ABORT, AFTER_GATE, BEFORE_GATE


def diagram():
    lines = []
    for phase, stages in groupby([*BEFORE_GATE, *AFTER_GATE], lambda stage: stage.phase):
        lines += _group(phase, stages)
    # The phase becomes Aborted only once these are done.
    lines += _group('abort ["An abort"]', ABORT)
    for stages in BEFORE_GATE, AFTER_GATE, ABORT:
        lines += [f"{_name(first)} --> {_name(then)}" for first, then in pairwise(stages)]
    lines += [
        'begin(["each pass first records what it has seen"])',
        f'begin -->|"otherwise"| {_name(BEFORE_GATE[0])}',
        f'begin -->|"the gate has passed"| {_name(AFTER_GATE[0])}',
        f'begin -->|"an Abort is asked for before the gate"| {_name(ABORT[0])}',
    ]
    return "\n".join(["```mermaid", "flowchart TD", *(f"    {line}" for line in lines), "```"])


def _group(title, stages):
    boxes = [f'    {_name(each)}["<b>{_name(each)}</b>: {each.done_when}"]' for each in stages]
    return [f"subgraph {title}", *boxes, "end"]


def _name(stage):
    return stage.run.__name__
