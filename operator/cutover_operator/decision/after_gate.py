"""The stages from the gate on, in the order of `stages.AFTER_GATE`."""

from cutover_operator.cluster import templates
from cutover_operator.decision import hand_back, planning, proofs, signoffs
from cutover_operator.decision.actions import Action, ApplyWorkers, Pause, Prepare, Record, Resume
from cutover_operator.decision.results import Acting, Done, Result, Waiting, unless
from cutover_operator.decision.world import World
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.signoff import SignoffType
from cutover_operator.resources.status import Blocker, Notes, Phase, SignoffState
from fence_db.facts import PauseNote


def has_passed(world: World) -> bool:
    """The status alone is never believed: the database or the lock must bear it out.

    Neither is enough alone, since a cutover that adopts a migrated database has its own old
    workers to stop first.
    """
    status = world.status
    was_sent = status.gate_sent or status.gated_at is not None or status.phase == Phase.MIGRATING
    has_committed = world.database_is_gated and world.stored_ticket is not None
    is_remembered = world.lock_is_gated and status.gated_at is not None
    return status.plan is not None and ((was_sent and has_committed) or is_remembered)


def owned(world: World) -> Result:
    if not (database := world.database):
        return Waiting(world.findings)
    if not (world.database_is_gated and database.ticket):
        why = (
            "names a database that this cutover has not migrated. Point it back. If this is a "
            "backup from before the gate, delete the cutover and create it again"
        )
        return Waiting([world.say.database_changed(world.secret, why)])
    if not world.stored_ticket:
        return Waiting([world.say.database_owned(database.ticket.owner, was_ours=True)])
    return Done({"gated_at": world.status.gated_at or database.gated_at or world.now})


def steered(world: World) -> Result:
    database, ticket = world.database, world.stored_ticket
    assert database
    assert ticket
    is_news = database.paused != world.status.paused
    # The database stays stopped only while drift stands. The latch makes it wait for a person.
    latch = Pause(ticket, "the operator, on schema drift")
    if is_news and database.paused == "drift" and latch not in world.done:
        return Acting([latch])

    notes: Notes = {"paused": database.paused}
    if not (switch := signoffs.pending_switch(world.status.signoffs)):
        return Done(notes)
    state, note = SignoffState.APPLIED, None
    restored = any(s.spec.restored for s in world.signoffs if s.metadata.uid == switch.uid)
    if switch.type == SignoffType.PAUSE:
        pause, said = Pause(ticket, switch.signer, switch.reason), database.last_pause
        is_recorded = said == PauseNote(switch.signer, switch.reason)
        if not (database.paused == "requested" and is_recorded) and pause not in world.done:
            return Acting([pause], notes=notes)
    elif is_news and database.paused in ("restored", "drift"):
        state = SignoffState.IGNORED
        note = "It was signed before the present cause of the pause was known."
    elif database.paused == "restored" and not restored:
        state = SignoffState.IGNORED
        note = "The database was restored, and may have lost holds. Check, and pass --restored."
    elif database.paused:
        repair = [Prepare(ticket)] if database.paused == "drift" else []
        resume = Resume(ticket, switch.signer, restored, switch.reason)
        return Acting([*repair, resume], notes=notes)
    notes["signoffs"] = signoffs.marked(world.status.signoffs, [switch], state, note)
    return Done(notes)


def upgraded(world: World) -> Result:
    """A prepare that fails late leaves a schema that looks current, so its start is noted."""
    database, ticket = world.database, world.stored_ticket
    assert database
    assert ticket
    if database.problems:
        return Waiting(_schema_problems(world))
    prepare = Prepare(ticket)
    if database.outdated or not (world.status.prepared or prepare in world.done):
        return Acting([prepare], [world.say.database_upgrading(world.secret)], {"prepared": False})
    if world.status.prepared:
        return Done()
    # Until new workers run, only the operator's own release is known to suit the new schema.
    return Done({"prepared": True, "toolbox_image": world.own_image})


def running(world: World) -> Result:
    blockers = not_running(world)
    may_change = not (world.findings or planning.conflicts_with_new_workers(world))
    assert world.database
    assert world.stored_ticket
    image, actions = world.spec.new_workers.image, list[Action]()
    # First, so that no image runs without a record.
    if world.database.recorded_image != image:
        actions.append(Record(world.stored_ticket))
    if not _workers_are_current(world):
        actions.append(ApplyWorkers(world.login))
    if may_change and actions:
        return Acting(actions, blockers)
    if blockers:
        return Waiting(blockers)
    # Workers that were ready before an upgrade of the schema show nothing about the new one.
    were_awaited = any(each.reason == Reason.WORKERS_NOT_READY for each in world.status.blockers)
    has_started = were_awaited and world.workers and world.workers.ready
    return Done({"toolbox_image": image} if has_started else {})


def not_running(world: World) -> list[Blocker]:
    if conflicts := planning.conflicts_with_new_workers(world):
        return [*world.findings, *conflicts]
    workers = world.workers
    if workers and workers.rolled_out and _workers_are_current(world):
        return list(world.findings)
    pods = (pod for pod in planning.new_workers(world) if pod.trouble)
    trouble = next((f"Pod/{pod.name}: {pod.trouble}" for pod in pods), None)
    trouble = trouble or world.worker_fault or (workers.trouble if workers else None)
    return [*world.findings, world.say.workers_not_ready(trouble)]


def deleting(world: World) -> Result:
    return unless(not_deleting(world))


def not_deleting(world: World) -> list[Blocker]:
    blockers = [world.say.pod_returned(pod.name) for pod in proofs.returned(world)]
    blockers += hand_back.blockers(world)
    if not world.spec.new_workers.replicas:
        blockers.append(world.say.no_workers())
    if not (world.database and world.stored_ticket):
        return blockers
    if world.database.problems:
        return _schema_problems(world) + blockers
    paused, note = world.database.paused, world.database.last_pause
    return [world.say.deletion_paused(paused, note), *blockers] if paused else blockers


def _workers_are_current(world: World) -> bool:
    revision = templates.workers_revision(world.cutover, world.login)
    return world.workers is not None and world.workers.revision == revision


def _schema_problems(world: World) -> list[Blocker]:
    assert world.database
    why = " ".join(problem.message for problem in world.database.problems)
    if world.database.paused == "drift":
        return [world.say.schema_drift(why)]
    # Such as a schema that is newer than this operator, which is not ours to repair.
    return [world.say.database(Reason.DATABASE_REFUSED, world.secret, why)]
