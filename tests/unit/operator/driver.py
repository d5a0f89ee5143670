"""Feeds `decide` its own status, while a test says what the world looks like."""

from dataclasses import replace
from datetime import timedelta
from itertools import count

from cutover_operator.cluster import templates
from cutover_operator.cluster.views import Preflight, Workers
from cutover_operator.decision.actions import Gate, Prepare, RunPreflight, WriteLock
from cutover_operator.decision.decide import decide
from cutover_operator.resources.status import Proof
from tests.unit.operator import builders


class Driver:
    def __init__(self, *, checked=True, **facts):
        self.world = builders.world(**facts)
        self._serial = count(1)
        self.step()
        if checked and RunPreflight in map(type, self.actions):
            self.pass_preflight().step(preflight=None)

    def pass_preflight(self):
        revision = templates.preflight_revision(self.world.cutover)
        return self.step(preflight=Preflight("job", revision, self.world.now, succeeded=True))

    def step(self, seconds=0, **facts):
        self.world = replace(self.world, now=self.world.now + timedelta(seconds=seconds), **facts)
        decision = decide(self.world)
        self.status, self.actions = decision.status, decision.actions + decision.chores
        self.change(status=decision.status)
        return self

    def change(self, **parts):
        self.world = replace(self.world, cutover=self.world.cutover.model_copy(update=parts))
        return self

    def database(self, **facts):
        return self.step(database=replace(self.world.database, **facts))

    def sign(self, kind, signer="responder", **spec):
        world, serial = self.world, next(self._serial)
        made = builders.signoff(world.cutover, kind, signer, serial, world.now, **spec)
        return self.step(signoffs=[*world.signoffs, made])

    def approve(self):
        return self.sign("Release", "release-manager").sign("Security", "security-officer")

    def lock(self):
        """Approved, prepared, past preflight, and with the lock written but not yet proven."""
        self.approve().database(stage="prepared", ticket=self.action(Prepare).ticket)
        return self.pass_preflight().step(lock=self.action(WriteLock).lock, preflight=None)

    def quiesce(self):
        return self.lock().step(lock_doubt=None)

    def stop_pods(self):
        stopped = {"proof": Proof.TERMINATED, "stopped_at": self.world.now}
        return self.step(
            pods=[replace(pod, **stopped) for pod in self.world.pods],
            workloads={builders.OLD: builders.workload(replicas=0)},
        )

    def activate(self):
        self.quiesce().stop_pods().action(Gate)
        return self.step(
            lock=self.action(WriteLock).lock,
            pods=[],
            workers=Workers(templates.workers_revision(self.world.cutover), 2, 2, 2, True),
            database=replace(
                self.world.database,
                stage="gated",
                gated_at=self.world.now,
                recorded_image=self.world.spec.new_workers.image,
            ),
        )

    def action(self, kind):
        (found,) = (action for action in self.actions if isinstance(action, kind))
        return found

    @property
    def kinds(self):
        return [type(action).__name__ for action in self.actions]

    @property
    def reasons(self):
        return [blocker.reason for blocker in self.status.blockers]

    @property
    def holds(self):
        return {each.type for each in self.status.conditions if each.status == "True"}
