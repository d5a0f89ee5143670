"""The state machine. Each pass runs a table from the top, and stops at the first stage not done.

So no stage is done for good: the gate opens only if every stage above it is done in the same pass.
A stage is named for what holds once it is done. It changes nothing, and only returns what to do.
docs/architecture.md draws these tables.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cutover_operator.decision import abort, after_gate, before_gate, preflight
from cutover_operator.decision.results import Result
from cutover_operator.decision.world import World
from cutover_operator.resources.status import Blocker, Phase


@dataclass(frozen=True)
class Stage:
    phase: Phase
    run: Callable[[World], Result]
    done_when: str
    # What it can already tell, while a stage above it is not done.
    foresee: Callable[[World], Sequence[Blocker]] = lambda _: ()


BEFORE_GATE = (
    Stage(
        Phase.AWAITING_APPROVAL,
        before_gate.planned,
        "everything named can be read, and the guard policy is live",
    ),
    Stage(
        Phase.AWAITING_APPROVAL,
        preflight.checked,
        "the rehearsal has passed, and a first preflight before approval",
    ),
    Stage(
        Phase.AWAITING_APPROVAL,
        before_gate.accounted,
        "every writer, lost pod and worker in the queue is accounted for",
        before_gate.unaccounted,
    ),
    Stage(
        Phase.AWAITING_APPROVAL,
        before_gate.signed,
        "the sign-offs match the plan as it is now",
        before_gate.unsigned,
    ),
    Stage(Phase.PREPARING, before_gate.prepared, "the database is prepared for this plan"),
    Stage(Phase.PREPARING, preflight.rechecked, "a preflight has passed on the prepared database"),
    Stage(Phase.QUIESCING, before_gate.locked, "a dry run of an old pod was denied"),
    Stage(
        Phase.QUIESCING,
        before_gate.stopped,
        "every pod in status.pods is proven stopped",
        before_gate.still_running,
    ),
    Stage(Phase.VERIFYING, before_gate.verified, "the pods were listed in this very pass"),
    Stage(Phase.MIGRATING, before_gate.gated, "the gate is sent, and 0104 commits"),
)

AFTER_GATE = (
    Stage(Phase.STARTING, after_gate.owned, "the database is the one that this cutover gated"),
    Stage(Phase.STARTING, after_gate.steered, "the last pause or resume has taken effect"),
    Stage(Phase.STARTING, after_gate.upgraded, "the schema is this release's, and whole"),
    Stage(
        Phase.STARTING,
        after_gate.running,
        "the workers are as the spec says, and ready",
        after_gate.not_running,
    ),
    Stage(
        Phase.ACTIVE,
        after_gate.deleting,
        "deletion is not paused, no old pod is back, and what was handed back runs",
        after_gate.not_deleting,
    ),
)

ABORT = (
    Stage(Phase.ABORTED, abort.closed, "the database can no longer be gated by this attempt"),
    Stage(Phase.ABORTED, abort.restored, "the lock is gone, and the old workloads have pods"),
)
