"""Two operators, people and misfortune, interleaved by a seed."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from cutover_operator.cluster.views import Doubt
from cutover_operator.decision import actions as do
from cutover_operator.decision.decide import decide
from cutover_operator.decision.world import World
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.status import Phase, Proof
from fence_db.facts import Rehearsal
from tests.unit.operator import builders
from tests.unit.operator.simulation.model import Model, Rejected

NOT_LIVE = Doubt("admitted", admitted=True)
PASSES_TO_FINISH = 40


def operator(model, chance):
    """Yields between any two calls, so the rest of the world moves on and its reads go stale."""
    done, heard = [], len(model.departed)
    while True:
        world = World(model.now, model.cutover, builders.MIGRATIONS, lock=model.lock)
        yield
        world = replace(
            world,
            signoffs=list(model.signoffs),
            workloads={builders.OLD: model.workload},
            lock_doubt=None if model.lock_is_live else NOT_LIVE,
            preflight=model.preflight,
            workers=model.workers,
        )
        yield
        pods = [pod.facts for pod in model.pods.values()]
        departed, heard = model.departed[heard:], len(model.departed)
        yield
        database = model.observe_database()
        world = replace(
            world,
            now=model.now,
            pods=pods,
            pods_are_fresh=True,
            departed=[] if chance() < 0.2 else departed,
            database=database,
            rehearsal=Rehearsal(),
            findings=[] if database else [builders.DATABASE_DOWN],
            done=done,
        )
        decision, done = decide(world), []
        yield
        with suppress(Rejected):
            cutover = world.cutover
            if decision.status != cutover.status or decision.actions or decision.chores:
                model.store(world, decision.status)
                cutover = model.cutover
            model.note_seen(world)
            for action in decision.actions + decision.chores:
                yield
                model.perform(cutover, action)
                if isinstance(action, do.DatabaseAction) and chance() < 0.1:
                    raise Rejected("it committed, but the answer was lost")
                done.append(action)
        yield "wrote" if decision.status != world.cutover.status or done else "rested"


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.model = Model(replicas=self.random.randint(0, 3))
        self.operators = [self._new_operator() for _ in range(self.random.randint(1, 2))]
        self.seen = Counter()

    def run(self):
        mishaps = self.random.sample(MISHAPS, self.random.randint(1, 5))
        for _ in range(self.random.randint(8, 32)):
            running = self.random.choice(self.operators)
            for _ in range(self.random.randint(1, 6)):
                next(running)
            if self.random.random() < 0.35:
                self.random.choice(mishaps)(self)
            if self.random.random() < 0.7:
                self.model.run_controllers()
                self.do_as_blockers_say()
            if self.random.random() < 0.4:
                self.model.run_kubelets()
        self.finish()
        return self.seen

    def finish(self):
        """The interference ends. What the operators had in flight still lands."""
        model = self.model
        self.seen[f"interference ended in {model.cutover.status.phase}"] += 1
        model.database_is_up = True
        for running in self.operators:
            while not next(running):
                pass
        calm = operator(model, chance=lambda: 1)
        for _ in range(PASSES_TO_FINISH):
            outcome = next(filter(None, calm))
            status = model.cutover.status
            if outcome == "rested" and status.phase == Phase.ACTIVE and not status.blockers:
                break
            model.run_controllers()
            model.run_kubelets()
            self.do_as_blockers_say()
        else:
            model.require(False, f"never finished: {status.phase}, {status.blockers}")
        model.require(model.gates == 1, "Active without exactly one gate")
        model.require(model.workers.rolled_out, "Active without workers")
        held = [pod for pod in model.pods.values() if pod.facts.finalizers]
        model.require(not (held or model.cutover.metadata.finalizers), "a finalizer is left")
        self.seen["a second attempt"] += status.attempt > 1
        self.seen["a signed pod"] += any(pod.proof == Proof.SIGNED for pod in status.pods)

    def do_as_blockers_say(self):
        """People are honest: they stop a process before they sign that it is stopped."""
        model = self.model
        status = model.cutover.status
        recorded = {record.uid for record in status.signoffs}
        if model.signoffs and model.signoffs[-1].metadata.uid not in recorded:
            return
        for blocker in status.blockers:
            self.seen[blocker.reason] += 1
            name = blocker.object.partition("/")[2]
            match blocker.reason:
                case Reason.SIGNOFF_MISSING:
                    model.sign(name, f"{name}-approver")
                case Reason.SECOND_APPROVER_NEEDED:
                    model.sign("Security", "Security-approver")
                case Reason.POD_VANISHED | Reason.NODE_LOST:
                    (pod,) = (pod for pod in model.processes if pod.facts.uid == f"uid-{name}")
                    pod.alive = False
                    model.sign("PodStopped", "responder", podName=name, podUid=pod.facts.uid)
                case Reason.UNDECLARED_WRITER if pod := model.pods.get(f"uid-{name}"):
                    model.delete(pod, force=not pod.reachable)
                case Reason.UNDECLARED_WORKER | Reason.ACTIVE_AFTER_STOP:
                    for pod in model.processes:
                        pod.alive &= pod.facts.name != name
                    model.sign("HostStopped", "responder", host=name, workers=[f"{name}-1"])
                case Reason.DELETION_PAUSED:
                    model.sign("Resume", "responder")
                case Reason.POD_STILL_RUNNING:
                    model.now += timedelta(seconds=10)

    def _new_operator(self):
        return operator(self.model, self.random.random)

    def some_pod(self):
        running = [pod for pod in self.model.pods.values() if not pod.facts.proof]
        return self.random.sample(running, min(1, len(running)))

    def crash(self):
        self.operators[self.random.randrange(len(self.operators))] = self._new_operator()

    def delete_pod(self):
        for pod in self.some_pod():
            self.model.delete(pod, force=self.random.random() < 0.7)

    def relabel_pod(self):
        for pod in self.some_pod():
            pod.body["metadata"] |= {"labels": {"app": "debug"}, "ownerReferences": []}
            pod.changed()

    def evict_pod(self):
        for pod in self.some_pod():
            if pod.reachable:
                self.model.stop(pod)

    def lose_node(self):
        """The worker runs on, perhaps just restarted, and the garbage collector fails its pod."""
        for pod in self.some_pod():
            pod.reachable = False
            if pod.facts.node and self.random.random() < 0.7:
                state = self.random.choice([{"running": {}}, builders.terminated(self.model.now)])
                pod.body["status"] = builders.pod_status("Failed", state, "ContainersNotReady")
                self.model.delete(pod, force=True)

    def leave_pod_unscheduled(self):
        if not self.model.lock_is_live:
            self.model.start_pod(node=None)

    def scale_up(self):
        self.model.set_replicas(3)

    def toggle_database(self):
        self.model.database_is_up ^= True

    def start_stranger(self):
        self.model.start_elsewhere("stranger")

    def start_twin(self):
        """In a standby cluster, under the name of a pod of ours."""
        for pod in self.random.sample(self.model.processes, min(1, len(self.model.processes))):
            self.model.start_elsewhere(pod.facts.name)

    def take_leases(self):
        for pod in self.model.processes:
            self.model.take_lease(pod)

    def come_and_go_unseen(self):
        """In a gap of the watch, a pod takes a lease and is force-deleted on a lost node."""
        if not self.model.lock_is_live:
            self.model.start_pod()
            pod = self.model.processes[-1]
            pod.reachable = False
            self.model.take_lease(pod)
            self.model.delete(pod, force=True)
            self.model.departed.pop()

    def change_plan(self):
        spec = builders.cutover(newWorkers={"image": f"new:{next(self.model.serial)}"}).spec
        self.model.edit(spec=spec)

    def sign_both(self):
        for kind in ("Release", "Security"):
            self.model.sign(kind, "Release-approver")

    def abort(self):
        self.model.sign("Abort", "responder")

    def abort_in_an_outage(self):
        if self.model.cutover.status.phase == Phase.MIGRATING:
            self.model.database_is_up = False
            self.abort()

    def pause(self):
        self.model.sign("Pause", "responder")

    def forge_status(self):
        """Admission refuses this. `decide` must not depend on that."""
        status, now = self.model.cutover.status, self.model.now
        forged = {"proof": Proof.TERMINATED, "stopped_at": now}
        held = {uid for uid, pod in self.model.pods.items() if pod.facts.finalizers}
        pods = [pod.model_copy(update=forged) if pod.uid in held else pod for pod in status.pods]
        change = self.random.choice(
            [{"phase": Phase.ACTIVE, "gated_at": now}, {"locked_at": now}, {"pods": pods}]
        )
        self.model.edit(status=status.model_copy(update=change))


MISHAPS = [
    History.crash,
    History.delete_pod,
    History.relabel_pod,
    History.evict_pod,
    History.lose_node,
    History.leave_pod_unscheduled,
    History.scale_up,
    History.toggle_database,
    History.start_stranger,
    History.start_twin,
    History.take_leases,
    History.come_and_go_unseen,
    History.change_plan,
    History.sign_both,
    History.abort,
    History.abort_in_an_outage,
    History.pause,
    History.forge_status,
]
