"""The stable reasons of blockers and warnings. They are also the values of a metric label."""

from enum import StrEnum


class Reason(StrEnum):
    # What the spec names
    SECRET_MISSING = "SecretMissing"
    CLAIM_MISSING = "ClaimMissing"
    WORKLOAD_MISSING = "WorkloadMissing"
    WORKLOAD_UNSUPPORTED = "WorkloadUnsupported"
    SELECTOR_TOO_WIDE = "SelectorTooWide"
    OLD_IMAGE_AS_NEW = "OldImageAsNew"
    WORKERS_REFUSED = "WorkersRefused"
    # The database
    DATABASE_UNAVAILABLE = "DatabaseUnavailable"
    DATABASE_REFUSED = "DatabaseRefused"
    DATABASE_BUSY = "DatabaseBusy"
    DATABASE_CHANGED = "DatabaseChanged"
    DATABASE_OWNED_BY_ANOTHER = "DatabaseOwnedByAnother"
    SCHEMA_DRIFT = "SchemaDrift"
    UNMATCHED_HOLDS = "UnmatchedHolds"
    # Who else can delete
    UNDECLARED_WRITER = "UndeclaredWriter"
    UNDECLARED_WORKER = "UndeclaredWorker"
    ACTIVE_AFTER_STOP = "ActiveAfterStop"
    # Approval
    POLICY_NOT_ENFORCED = "PolicyNotEnforced"
    SIGNOFF_MISSING = "SignoffMissing"
    SECOND_APPROVER_NEEDED = "SecondApproverNeeded"
    # Progress
    PREFLIGHT_RUNNING = "PreflightRunning"
    PREFLIGHT_FAILED = "PreflightFailed"
    POD_STILL_RUNNING = "PodStillRunning"
    POD_VANISHED = "PodVanished"
    NODE_LOST = "NodeLost"
    TOO_MANY_PODS = "TooManyPods"
    WORKLOAD_NOT_RESTORED = "WorkloadNotRestored"
    WORKERS_NOT_READY = "WorkersNotReady"
    KUBERNETES_REFUSED = "KubernetesRefused"
    # After the gate
    DELETION_PAUSED = "DeletionPaused"
    OLD_WORKER_RETURNING = "OldWorkerReturning"
    PLAN_FROZEN = "PlanFrozen"
    WORKLOAD_NOT_HANDED_BACK = "WorkloadNotHandedBack"
    FENCE_UNRESOLVED = "FenceUnresolved"
    TENANTS_PAUSED = "TenantsPaused"
    DEAD_LETTERS = "DeadLetters"
