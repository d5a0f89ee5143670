"""Every blocker's wording: what is in the way, and the command that clears it."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from cutover_operator import names
from cutover_operator.cluster import kinds
from cutover_operator.resources.plan import PlannedWorkload
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.spec import SecretKeyRef, WorkloadRef
from cutover_operator.resources.status import Blocker, TrackedPod
from fence_db.facts import PauseNote
from fence_db.markdown import instant


class Role(StrEnum):
    """Who may run a command. docs/security.md has their rights."""

    VIEWER = "viewer"
    AUTHOR = "author"
    RELEASE = "release-approver"
    SECURITY = "security-approver"
    RESPONDER = "responder"
    CLUSTER_ADMIN = "cluster-admin"


class Advice(NamedTuple):
    role: Role
    command: str


@dataclass(frozen=True)
class Blockers:
    namespace: str
    cutover: str

    def secret_missing(self, ref: SecretKeyRef, exists: bool) -> Blocker:
        """The value comes from a file, so that no password lands in a shell's history."""
        source = f"--from-file={ref.key}=FILE"
        return _blocker(
            Reason.SECRET_MISSING,
            f"Secret/{ref.name}",
            f"has no text under the key {ref.key}" if exists else "does not exist",
            self._kubectl("edit", "secret", ref.name)
            if exists
            else self._kubectl("create", "secret", "generic", ref.name, source),
        )

    def claim_missing(self, claim: str) -> Blocker:
        text = "does not exist, or is being deleted. Correct spec.storage.claimName"
        return _blocker(Reason.CLAIM_MISSING, f"PersistentVolumeClaim/{claim}", text, self._edit)

    def workload_missing(self, ref: str) -> Blocker:
        text = "does not exist. Correct spec.oldWorkers.workloads"
        return _blocker(Reason.WORKLOAD_MISSING, ref, text, self._edit)

    def workload_unsupported(self, ref: str, why: str) -> Blocker:
        return _blocker(Reason.WORKLOAD_UNSUPPORTED, ref, why, self._edit)

    def workload_loses_claims(self, ref: str) -> Blocker:
        text = "has whenScaled: Delete, so scaling it to zero would delete its volumes"
        retain = {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}}}
        command = self._kubectl("patch", ref, "--type", "merge", "-p", json.dumps(retain))
        return _blocker(Reason.WORKLOAD_UNSUPPORTED, ref, text, command)

    def selector_too_wide(self, ref: str, victim: str) -> Blocker:
        text = (
            f"has a selector that also matches {victim}, which the lock would deny for good. "
            "If that is an old worker too, add it to spec.oldWorkers.workloads. "
            "If not, give the two different labels"
        )
        command = self._kubectl("get", "pods", "--show-labels")
        return _blocker(Reason.SELECTOR_TOO_WIDE, ref, text, command)

    def old_image_as_new(self, ref: str, image: str) -> Blocker:
        text = f"runs {image}, so spec.newWorkers cannot. Name the deletion-cutover image"
        return _blocker(Reason.OLD_IMAGE_AS_NEW, ref, text, self._edit)

    def workers_refused(self, why: str) -> Blocker:
        return _blocker(Reason.WORKERS_REFUSED, self._workers, f"cannot run: {why}", self._edit)

    def database(self, reason: Reason, secret: str, why: str) -> Blocker:
        command = self._kubectl("edit", "secret", secret)
        if reason != Reason.DATABASE_UNAVAILABLE:
            command = self._plugin("status", role=Role.VIEWER)
        return _blocker(
            reason,
            f"Secret/{secret}",
            f"names a database that is not ready: {why}",
            command,
            self_clearing=reason == Reason.DATABASE_BUSY,
        )

    def login_refused(self, secret: str) -> Blocker:
        text = (
            "has a login that the database now refuses. Open connections last, but no command "
            "about holds works, and no worker that restarts. Put the new URL in it"
        )
        command = self._kubectl("edit", "secret", secret)
        return _blocker(Reason.DATABASE_REFUSED, f"Secret/{secret}", text, command)

    def database_upgrading(self, secret: str) -> Blocker:
        return self.database(Reason.DATABASE_BUSY, secret, "it is being upgraded")

    def database_changed(self, secret: str, why: str) -> Blocker:
        command = self._kubectl("edit", "secret", secret)
        return _blocker(Reason.DATABASE_CHANGED, f"Secret/{secret}", why, command)

    def database_owned(self, owner: str, *, was_ours: bool) -> Blocker:
        namespace, _, rest = owner.partition("/")
        name = rest.partition("/")[0] or owner
        text = (
            f"in namespace {namespace} owns this database, and only one cutover can. If that one "
            "is in use, delete this one. If it was lost with its namespace or cluster, and its "
            "workers are stopped, name it in spec.database.takeOverFrom and sign the new plan"
        )
        patch = json.dumps({"spec": {"database": {"takeOverFrom": owner}}})
        command = self._kubectl("patch", "cutover", self.cutover, "--type", "merge", "-p", patch)
        if was_ours:
            text = f"in namespace {namespace} has taken this database over. A new cutover can too"
            command = self._kubectl("delete", "deletioncutover", self.cutover)
        return _blocker(Reason.DATABASE_OWNED_BY_ANOTHER, f"DeletionCutover/{name}", text, command)

    def schema_drift(self, why: str) -> Blocker:
        text = f"found its database's guards changed: {why.rstrip('.')}. A resume restores them"
        command = self._plugin("resume", "--reason", "REASON")
        return _blocker(Reason.SCHEMA_DRIFT, self._self, text, command)

    def unmatched_holds(self, count: int) -> Blocker:
        text = (
            f"found active holds that name no account, and so protect nothing: {count}. "
            "Compare legal_holds.tenant_id with installations.account_login, and correct them"
        )
        return _blocker(
            Reason.UNMATCHED_HOLDS, self._self, text, self._plugin("plan", role=Role.VIEWER)
        )

    def undeclared_writer(self, ref: str, workload: str, claim: str) -> Blocker:
        kind, _, name = workload.partition("/")
        text = (
            f"can write the claim {claim}. If {workload} deletes artifacts, add it to "
            "spec.oldWorkers.workloads. If it never does, add it to spec.storage.otherWriters: "
            f"{{kind: {kind}, name: {name}}}"
        )
        return _blocker(Reason.UNDECLARED_WRITER, ref, text, self._edit)

    def undeclared_worker(self, host: str, worker_id: str) -> Blocker:
        text = (
            f"leases or ends deletion jobs as {worker_id}, and no proof or sign-off covers that. "
            "Make sure that it is stopped, then sign for it"
        )
        command = self._sign_host(host, "--worker", worker_id)
        return _blocker(Reason.UNDECLARED_WORKER, f"Host/{host}", text, command)

    def active_after_stop(self, runs_on: str, host: str, worker_id: str) -> Blocker:
        text = (
            f"counts as stopped, but {worker_id} has leased or ended a job since. "
            "Find and stop that process, then sign for it"
        )
        command = self._sign_host(host, "--worker", worker_id)
        return _blocker(Reason.ACTIVE_AFTER_STOP, runs_on, text, command)

    def policy_not_enforced(self, policy: str, why: str, *, self_clearing: bool) -> Blocker:
        policies = "validatingadmissionpolicies,validatingadmissionpolicybindings"
        return _blocker(
            Reason.POLICY_NOT_ENFORCED,
            f"ValidatingAdmissionPolicy/{policy}",
            f"is not seen to work in this namespace: {why.rstrip('.')}. The chart installs it",
            Advice(Role.CLUSTER_ADMIN, f"kubectl get {policies}"),
            self_clearing=self_clearing,
        )

    def signoff_missing(self, kind: str) -> Blocker:
        text = "is needed for this plan and attempt"
        command = self._plugin("sign", kind.lower(), role=Role[kind.upper()])
        return _blocker(Reason.SIGNOFF_MISSING, f"CutoverSignoff/{kind}", text, command)

    def host_signoff_missing(self, host: str) -> Blocker:
        text = "needs a HostStopped sign-off for this plan and attempt. Stop its worker first"
        return _blocker(Reason.SIGNOFF_MISSING, f"Host/{host}", text, self._sign_host(host))

    def second_approver_needed(self, signer: str) -> Blocker:
        text = "signed both Release and Security. Someone else must sign one of them"
        command = self._plugin("sign", "security", role=Role.SECURITY)
        return _blocker(Reason.SECOND_APPROVER_NEEDED, f"User/{signer}", text, command)

    def preflight_running(self) -> Blocker:
        command = self._kubectl("describe", self._preflight.lower())
        text = "has not finished"
        return _blocker(
            Reason.PREFLIGHT_RUNNING, self._preflight, text, command, self_clearing=True
        )

    def preflight_failed(self, why: str) -> Blocker:
        text = f"failed: {why.rstrip('.')}. It runs again by itself, and when the spec changes"
        return _blocker(Reason.PREFLIGHT_FAILED, self._preflight, text, self._edit)

    def pod_still_running(self, pod: TrackedPod, grace_seconds: int) -> Blocker:
        text = (
            f"on node {pod.node or '(none yet)'} has not been reported stopped. "
            f"It has {grace_seconds} s from its deletion, and then its kubelet kills it"
        )
        timeout = f"--timeout={grace_seconds + 60}s"
        return _blocker(
            Reason.POD_STILL_RUNNING,
            f"Pod/{pod.name}",
            text,
            self._kubectl("wait", "--for=delete", f"pod/{pod.name}", timeout),
            self_clearing=True,
        )

    def pod_vanished(self, pod: TrackedPod) -> Blocker:
        text = (
            f"was removed before it was seen to stop, and may still run on node "
            f"{pod.node or '(unknown)'}. Check there, then sign for it"
        )
        return _blocker(Reason.POD_VANISHED, f"Pod/{pod.name}", text, self._sign_pod(pod))

    def node_lost(self, pod: TrackedPod) -> Blocker:
        text = (
            f"may still run on node {pod.node}, whose kubelet does not report. "
            "Bring the kubelet back, or power the node off and sign for the pod"
        )
        return _blocker(Reason.NODE_LOST, f"Pod/{pod.name}", text, self._sign_pod(pod))

    def too_many_pods(self, limit: int) -> Blocker:
        text = f"can follow fewer than {limit} old pods. Scale the old workloads down first"
        return _blocker(Reason.TOO_MANY_PODS, self._self, text, self._kubectl("get", "pods"))

    def workload_not_restored(self, ref: str) -> Blocker:
        command = self._kubectl("describe", ref)
        text = "has no pod again yet"
        return _blocker(Reason.WORKLOAD_NOT_RESTORED, ref, text, command, self_clearing=True)

    def no_workers(self) -> Blocker:
        text = "has no replicas, so nothing is deleted"
        command = self._kubectl("scale", f"cutover/{self.cutover}", "--replicas=2")
        return _blocker(Reason.WORKERS_NOT_READY, self._workers, text, command)

    def workers_not_ready(self, trouble: str | None) -> Blocker:
        selector = names.workers_selector(self.cutover)
        return _blocker(
            Reason.WORKERS_NOT_READY,
            self._workers,
            f"is not ready: {trouble}" if trouble else "is rolling out",
            self._kubectl("describe", "pods", "-l", selector, role=Role.RESPONDER),
            self_clearing=trouble is None,
        )

    def kubernetes_refused(self, ref: str, why: str) -> Blocker:
        text = f"could not be read or changed: {why}"
        return _blocker(Reason.KUBERNETES_REFUSED, ref, text, self._kubectl("get", ref.lower()))

    def deletion_paused(self, cause: str, note: PauseNote | None) -> Blocker:
        asked = f"{note.by} paused it: {note.reason or 'no reason given'}" if note else None
        why = {
            "requested": asked or "someone asked for it",
            "restored": "the database was restored or promoted, and may have lost holds or fences. "
            "Check them as the runbook's DeletionPaused says, before you resume",
            "drift": "the database's guards were changed",
        }.get(cause, cause)
        command = self._plugin(
            "resume", *["--restored"] * (cause == "restored"), "--reason", "REASON"
        )
        return _blocker(Reason.DELETION_PAUSED, self._self, f"deletes nothing: {why}", command)

    def fence_unresolved(self, since: datetime) -> Blocker:
        text = (
            f"has a fence that is unresolved since {instant(since)}, as after a worker's crash. "
            "Until it is settled, its job waits and its tenant's holds are refused"
        )
        return _blocker(Reason.FENCE_UNRESOLVED, self._self, text, self._plugin("fences list"))

    def tenants_paused(self, count: int) -> Blocker:
        text = (
            f"has stopped deleting for tenants whose hold was refused, or may have been lost in a "
            f"crash: {count}. See the runbook's LegalHoldRefused"
        )
        return _blocker(Reason.TENANTS_PAUSED, self._self, text, self._plugin("hold list"))

    def dead_letters(self, count: int) -> Blocker:
        text = f"has given up on jobs, whose files are still there: {count}"
        return _blocker(Reason.DEAD_LETTERS, self._self, text, self._plugin("jobs list"))

    def not_handed_back(self, workload: PlannedWorkload) -> Blocker:
        text = "has no ready pod with the allowWithEnv variables yet, so its other work is down"
        command = self._kubectl("describe", str(workload))
        return _blocker(
            Reason.WORKLOAD_NOT_HANDED_BACK, str(workload), text, command, self_clearing=True
        )

    def hand_back_yourself(self, workload: PlannedWorkload, replicas: int) -> Blocker:
        text = (
            "is still stopped, and its other work with it. Give its pods the allowWithEnv "
            f"variables, and scale it to {replicas}"
        )
        command = self._kubectl("edit", str(workload))
        return _blocker(Reason.WORKLOAD_NOT_HANDED_BACK, str(workload), text, command)

    def workload_returning(
        self, ref: str, manager: str | None, env: Mapping[str, str] | None
    ) -> Blocker:
        """It may serve other work, so the command never deletes it."""
        kind = kinds.of(WorkloadRef(kind=ref.partition("/")[0], name=ref.partition("/")[2]))
        if env and kind.takes_env:
            command = self._kubectl("set", "env", ref, *(f"{k}={v}" for k, v in env.items()))
        elif env:
            command = self._kubectl("edit", ref)
        elif kind.stop is kinds.Stop.SCALE:
            command = self._kubectl("scale", ref, "--replicas=0")
        else:
            stop = json.dumps({"spec": kind.sized(0)})
            command = self._kubectl("patch", ref, "--type", "merge", "-p", stop)
        mend = "Give it the allowWithEnv variables" if env else "Stop it"
        text = (
            f"wants old pods, which the lock denies. It was last set by {manager or 'someone'}. "
            f"{mend}, here and in whatever applies it"
        )
        return _blocker(Reason.OLD_WORKER_RETURNING, ref, text, command)

    def pod_returned(self, pod: str) -> Blocker:
        text = "is an old worker that got past the lock. The database gives it no job"
        command = self._kubectl("delete", "pod", pod, role=Role.RESPONDER)
        return _blocker(Reason.OLD_WORKER_RETURNING, f"Pod/{pod}", text, command)

    def plan_frozen(self) -> Blocker:
        text = (
            "keeps the old workloads that were approved. The spec has changed since, or one that "
            "was absent then has appeared. Only a new cutover, with new sign-offs, takes that in"
        )
        return _blocker(Reason.PLAN_FROZEN, self._self, text, self._edit)

    @property
    def _self(self) -> str:
        return f"DeletionCutover/{self.cutover}"

    @property
    def _workers(self) -> str:
        return f"Deployment/{names.workers_name(self.cutover)}"

    @property
    def _preflight(self) -> str:
        return f"Job/{names.preflight_name(self.cutover)}"

    @property
    def _edit(self) -> Advice:
        return self._kubectl("edit", "deletioncutover", self.cutover)

    def _sign_host(self, host: str, *words: str) -> Advice:
        return self._plugin("sign", "host-stopped", "--host", host, *words)

    def _sign_pod(self, pod: TrackedPod) -> Advice:
        return self._plugin("sign", "pod-stopped", "--pod", pod.name)

    def _plugin(self, command: str, *words: str, role: Role = Role.RESPONDER) -> Advice:
        return self._kubectl("cutover", *command.split(), self.cutover, *words, role=role)

    def _kubectl(self, *words: str, role: Role = Role.AUTHOR) -> Advice:
        return Advice(role, shlex.join(["kubectl", *words, "-n", self.namespace]))


def _blocker(
    reason: Reason, ref: str, text: str, advice: Advice, *, self_clearing: bool = False
) -> Blocker:
    return Blocker(
        reason=reason,
        object=ref,
        message=f"{ref} {text.rstrip('.')}.",
        command=advice.command,
        role=advice.role,
        self_clearing=self_clearing,
    )
