"""The truth, which an operator sees only in part. It raises when a guarantee is broken."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import count

from cutover_operator import names
from cutover_operator.cluster import templates
from cutover_operator.cluster.pods import read_pod
from cutover_operator.cluster.views import Preflight, Workers
from cutover_operator.decision import actions as do
from fence_db.facts import DatabaseFacts, PauseNote, WorkerTrace
from tests.unit.operator import builders


class Violation(AssertionError):
    pass


class Rejected(Exception):
    """A precondition failed, or no answer came."""


@dataclass
class OldPod:
    body: dict
    alive: bool
    reachable: bool = True
    seen: bool = False
    """A pass that ran to its end was shown it. Only its lease can give any other away."""
    lease_ends: datetime | None = None
    facts: object = None

    def changed(self):
        self.facts = read_pod(self.body)


class Model:
    def __init__(self, replicas):
        self.now = builders.START
        self.serial = count(1)
        self.cutover = builders.cutover()
        self.signoffs = []
        self.workload = builders.workload(replicas)
        self.processes = []
        self.pods = {}
        self.departed = []
        self.lock = None
        self.lock_is_live = False
        self.database = DatabaseFacts("database-1", self.now)
        self.database_is_up = True
        self.preflight = None
        self.workers = None
        self.gates = 0
        self.run_controllers()

    # What Kubernetes does by itself

    def run_controllers(self):
        self.now += timedelta(seconds=1)
        wanted = [
            pod
            for pod in self.pods.values()
            if pod.facts.labels["app"] == "worker" and not (pod.facts.deadline or pod.facts.proof)
        ]
        for pod in wanted[self.workload.replicas :]:
            self.delete(pod)
        for _ in range(0 if self.lock_is_live else self.workload.replicas - len(wanted)):
            self.start_pod()
        self.lock_is_live = self.lock is not None
        if self.preflight:
            self.preflight = replace(self.preflight, succeeded=True)
        if self.workers:
            self.workers = replace(self.workers, ready=2, updated=2, rolled_out=True)

    def run_kubelets(self):
        for pod in list(self.pods.values()):
            if pod.facts.deadline and pod.reachable and not pod.facts.proof:
                self.stop(pod)
        for pod in self.processes:
            pod.alive &= pod.facts.uid in self.pods or not pod.reachable

    def start_pod(self, node="node-a"):
        self.require(self.database.stage != "gated", "an old worker started after the gate")
        pod = OldPod(builders.pod_body(f"worker-{next(self.serial)}", node=node), alive=bool(node))
        pod.changed()
        self.pods[pod.facts.uid] = pod
        self.processes.append(pod)

    def stop(self, pod):
        pod.alive = False
        pod.body["status"] = builders.pod_status(
            "Failed", builders.terminated(self.now), "PodFailed"
        )
        self.update(pod)

    def delete(self, pod, force=False):
        metadata = pod.body["metadata"]
        metadata.setdefault("deletionTimestamp", self.now.isoformat())
        metadata["forced"] = force or metadata.get("forced", False)
        self.update(pod)

    def update(self, pod):
        pod.changed()
        may_go = pod.facts.proof or pod.body["metadata"].get("forced")
        if pod.facts.deadline and may_go and not pod.facts.finalizers:
            del self.pods[pod.facts.uid]
            self.departed.append(pod.facts)

    def set_replicas(self, replicas):
        self.workload = replace(
            self.workload,
            replicas=replicas,
            wants_pods=bool(replicas),
            version=str(next(self.serial)),
        )

    def edit(self, **parts):
        version = {"resource_version": str(next(self.serial))}
        metadata = self.cutover.metadata.model_copy(update=version | parts.pop("metadata", {}))
        self.cutover = self.cutover.model_copy(update=parts | {"metadata": metadata})

    def sign(self, kind, signer, **spec):
        if self.cutover.status.plan_digest:
            made = builders.signoff(self.cutover, kind, signer, next(self.serial), self.now, **spec)
            self.signoffs.append(made)

    def observe_database(self):
        traces = tuple(WorkerTrace(worker, 1, ends) for worker, ends in self.leases().items())
        return replace(self.database, workers=traces, now=self.now) if self.database_is_up else None

    def take_lease(self, pod):
        if pod.alive and self.database.stage != "gated":
            pod.lease_ends = self.now + timedelta(seconds=120)

    def leases(self):
        return {f"{p.facts.name}-1": p.lease_ends for p in self.processes if p.lease_ends}

    def start_elsewhere(self, name):
        """A worker on a host, or in a standby cluster, which no list of ours shows."""
        pod = OldPod(builders.pod_body(name), alive=True, reachable=False)
        pod.body["metadata"]["uid"] = f"elsewhere-{next(self.serial)}"
        pod.changed()
        self.processes.append(pod)
        self.take_lease(pod)

    # What an operator does

    def store(self, seen, status):
        self.precondition(seen.cutover.metadata is self.cutover.metadata)
        ended = status.attempt != self.cutover.status.attempt
        self.require(not (ended and self.database.stage == "gated"), "aborted after the gate")
        if status != self.cutover.status:
            self.edit(status=status)

    def note_seen(self, world):
        uids = {pod.uid for pod in (*world.pods, *world.departed)}
        for pod in self.processes:
            pod.seen |= pod.facts.uid in uids

    def perform(self, cutover, action):
        if isinstance(action, do.DatabaseAction):
            self.precondition(self.database_is_up)
            return self._in_database(action, cutover.spec.new_workers.image)
        if isinstance(action, do.PodAction):
            return self._on_pod(action, names.proof_finalizer(cutover.metadata.uid))
        match action:
            case do.SetFinalizer(present):
                self.precondition(cutover.metadata is self.cutover.metadata)
                self.edit(metadata={"finalizers": [names.CLEANUP_FINALIZER] * present})
            case do.Scale(_, replicas, version):
                self.precondition(version == self.workload.version)
                self.set_replicas(replicas)
            case do.WriteLock(lock):
                self.precondition(lock.version == (self.lock and self.lock.version))
                self.lock = replace(lock, version=str(next(self.serial)))
                is_gated = self.database.stage == "gated"
                self.require(is_gated or not lock.is_gated, "sealed with no gate")
            case do.DeleteLock(lock):
                self.precondition(lock.version == (self.lock and self.lock.version))
                self.require(self.database.stage != "gated", "unlocked after the gate")
                self.lock, self.lock_is_live = None, False
            case do.RunPreflight():
                self.precondition(not self.preflight)
                revision = templates.preflight_revision(cutover)
                self.preflight = Preflight(str(next(self.serial)), revision, self.now)
            case do.DeletePreflight(uid):
                self.precondition(self.preflight and self.preflight.uid == uid)
                self.preflight = None
            case do.ApplyWorkers():
                self.require(self.database.stage == "gated", "a new worker started before the gate")
                self.workers = Workers(templates.workers_revision(cutover), 2, 0, 0, False)
        return None

    def _on_pod(self, action, finalizer):
        if not (pod := self.pods.get(action.uid)):
            return
        if isinstance(action, do.DeletePod):
            self.delete(pod)
        elif isinstance(action, do.ReleasePod) or not pod.facts.deadline:
            pod.body["metadata"]["finalizers"] = [finalizer] * isinstance(action, do.KeepPod)
            self.update(pod)

    def _in_database(self, action, image):
        stage, held = self.database.stage, self.database.ticket
        match action:
            case do.Prepare(ticket):
                over = held and (ticket.attempt, stage != "aborted") <= (held.attempt, False)
                self.precondition(not over)
                change = {"ticket": ticket, "stage": "gated" if stage == "gated" else "prepared"}
            case do.Abort(ticket):
                self.precondition(stage != "gated" and ticket.attempt >= held.attempt)
                change = {"ticket": ticket, "stage": "aborted"}
            case do.Gate(ticket, stopped):
                self.precondition(ticket == held and stage in ("prepared", "gated"))
                if stage == "prepared":
                    covered = {(each.worker_id, each.leases_end) for each in stopped}
                    live = {lease for lease in self.leases().items() if lease[1] > self.now}
                    self.precondition(live <= covered)
                    self._judge_gate(ticket, stopped)
                change = {"stage": "gated", "gated_at": self.database.gated_at or self.now}
                change["recorded_image"] = image
            case do.Record(ticket):
                self.precondition(ticket == held)
                change = {"recorded_image": image}
            case do.Pause(ticket, by, reason):
                self.precondition(ticket == held)
                change = {"paused": "requested", "last_pause": PauseNote(by, reason)}
            case do.Resume(ticket):
                self.precondition(ticket == held)
                change = {"paused": None}
        self.database = replace(self.database, **change)

    def _judge_gate(self, ticket, stopped):
        self.gates += 1
        # A lease is fenced, so its worker does no harm unless the fence shows it as stopped.
        certain = {each.worker_id for each in stopped if each.is_certain}
        for pod in (pod for pod in self.processes if pod.alive):
            self.require(not pod.seen, "gated with an old worker alive")
            is_cleared = pod.lease_ends and f"{pod.facts.name}-1" in certain
            self.require(not is_cleared, "a worker that was never seen was taken for stopped")
        self.require(self.lock_is_live, "gated while old pods were not denied")
        self.require(ticket.attempt == self.cutover.status.attempt, "gated an aborted attempt")
        bound = builders.OWNER.rpartition("/")[2], ticket.attempt, ticket.digest
        approvals = [
            spec
            for spec in (signoff.spec for signoff in self.signoffs)
            if (spec.cutover_uid, spec.attempt, spec.plan_digest) == bound
            and spec.type in ("Release", "Security")
        ]
        kinds, people = {spec.type for spec in approvals}, {spec.signer for spec in approvals}
        self.require(len(kinds) == 2 <= len(people), "gated without two people's approval")

    @staticmethod
    def precondition(holds):
        if not holds:
            raise Rejected

    @staticmethod
    def require(holds, violation):
        if not holds:
            raise Violation(violation)
