# Rendered from manifests/chart by `make manifests`. Do not edit.
groups:
- name: deletion-cutover
  rules:
  - alert: UnlinkFenceTooOld
    annotations:
      runbook_url: docs/runbook.md#unlinkfencetooold
      summary: '{{ $labels.namespace }}/{{ $labels.cutover }} has a stuck fence, so
        its tenant cannot be put on hold.'
    expr: |
      max by (namespace, cutover) (unlink_fence_oldest_age_seconds) > 120
      or (
        max by (namespace, cutover) (ALERTS{alertname="UnlinkFenceTooOld", alertstate="firing"})
        and max by (namespace, cutover) (unlink_fence_observation_success) == 0
      )
    labels:
      severity: critical
  - alert: LegalHoldRefused
    annotations:
      runbook_url: docs/runbook.md#legalholdrefused
      summary: '{{ $labels.namespace }}/{{ $labels.cutover }} paused a tenant: a legal
        hold or a change of owner did not take effect.'
    expr: max by (namespace, cutover) (unlink_tenants_paused{reason="hold_refused"})
      > 0
    labels:
      severity: critical
  - alert: UnlinkFencesUnknown
    annotations:
      runbook_url: docs/runbook.md#unlinkfencesunknown
      summary: Nothing can read the fences of {{ $labels.namespace }}/{{ $labels.cutover
        }}.
    expr: |
      max by (namespace, cutover) (unlink_fence_observation_success) == 0
      or (
        max by (namespace, cutover) (cutover_phase{phase=~"Active|Paused"}) == 1
        unless max by (namespace, cutover) (unlink_fence_observation_success)
      )
    for: 2m
    labels:
      severity: critical
  - alert: UnlinkMetricsAbsent
    annotations:
      runbook_url: docs/runbook.md#unlinkmetricsabsent
      summary: Neither the operator nor any worker is scraped, so no fence alert can
        fire.
    expr: absent(unlink_fence_observation_success) and absent(cutover_operator_info)
    for: 5m
    labels:
      severity: critical
  - alert: CutoverOperatorDown
    annotations:
      runbook_url: docs/runbook.md#cutoveroperatordown
      summary: The operator is not scraped, or cannot read the Kubernetes API.
    expr: |
      (absent(cutover_operator_info) unless absent(unlink_fence_observation_success))
      or min(cutover_observation_success) == 0
    for: 5m
    labels:
      severity: warning
  - alert: UnlinkWorkersUnknown
    annotations:
      runbook_url: docs/runbook.md#unlinkworkersunknown
      summary: No worker of {{ $labels.namespace }}/{{ $labels.cutover }} reports
        both its queue and its volume.
    expr: |
      (
        max by (namespace, cutover) (cutover_phase{phase="Active"}) == 1
        or max by (namespace, cutover) (unlink_queue_observation_success)
      )
      unless max by (namespace, cutover) (
        unlink_queue_observation_success * unlink_storage_observation_success
      ) == 1
      unless max by (namespace, cutover) (unlink_fence_observation_success) == 0
    for: 10m
    labels:
      severity: warning
  - alert: DeletionPaused
    annotations:
      runbook_url: docs/runbook.md#deletionpaused
      summary: Deletion is paused for {{ $labels.namespace }}/{{ $labels.cutover }}
        ({{ $labels.reason }}).
    expr: max by (namespace, cutover, reason) (unlink_deletion_paused) == 1
    for: 15m
    labels:
      severity: warning
  - alert: CutoverStalled
    annotations:
      runbook_url: docs/runbook.md#cutoverstalled
      summary: '{{ $labels.namespace }}/{{ $labels.cutover }} is blocked and needs
        a person.'
    expr: |
      max by (namespace, cutover) (cutover_stalled) == 1
      and max by (namespace, cutover) (
        cutover_blockers{reason!~"SignoffMissing|SecondApproverNeeded|DeletionPaused"}
      ) > 0
    for: 5m
    labels:
      severity: warning
  - alert: OldWorkerReturning
    annotations:
      runbook_url: docs/runbook.md#oldworkerreturning
      summary: Something keeps trying to start the old workers of {{ $labels.namespace
        }}/{{ $labels.cutover }}.
    expr: max by (namespace, cutover) (cutover_old_workers_returning) > 0
    for: 5m
    labels:
      severity: warning
  - alert: DeletionBacklog
    annotations:
      runbook_url: docs/runbook.md#deletionbacklog
      summary: '{{ $labels.namespace }}/{{ $labels.cutover }} is falling behind its
        deletion queue.'
    expr: |
      max by (namespace, cutover) (unlink_backlog_oldest_age_seconds) > 3600
      unless max by (namespace, cutover) (unlink_deletion_paused) == 1
    for: 15m
    labels:
      severity: warning
  - alert: DeletionJobsSetAside
    annotations:
      runbook_url: docs/runbook.md#deletionjobssetaside
      summary: '{{ $labels.namespace }}/{{ $labels.cutover }} has set deletion jobs
        aside for a person ({{ $labels.reason }}).'
    expr: |
      max by (namespace, cutover, reason) (max_over_time(
        unlink_waiting_jobs{reason=~"file_differs|file_missing|file_newer|file_unreachable|partial_restore|tenant_unknown"}[5m]
      )) > 0
    for: 15m
    labels:
      severity: warning
  - alert: DeletionJobsWaiting
    annotations:
      runbook_url: docs/runbook.md#deletionjobswaiting
      summary: Deletion jobs of {{ $labels.namespace }}/{{ $labels.cutover }} have
        waited long ({{ $labels.reason }}).
    expr: |
      max by (namespace, cutover, reason) (
        max_over_time(unlink_waiting_oldest_age_seconds{
          reason!~"file_differs|file_missing|file_newer|file_unreachable|partial_restore|tenant_unknown|legal_hold"
        }[5m]) > 86400
        or unlink_waiting_oldest_age_seconds{reason="legal_hold"} > 31536000
      )
    for: 1h
    labels:
      severity: warning
  - alert: DeletionAuditLate
    annotations:
      runbook_url: docs/runbook.md#deletionauditlate
      summary: '{{ $labels.namespace }}/{{ $labels.cutover }} has audit rows that
        the application''s table has not taken.'
    expr: max by (namespace, cutover) (unlink_owed_audit_oldest_age_seconds) > 900
    labels:
      severity: warning
  - alert: DeletionDeadLetters
    annotations:
      runbook_url: docs/runbook.md#deletiondeadletters
      summary: '{{ $labels.namespace }}/{{ $labels.cutover }} gave up on deletion
        jobs in the last 6 hours.'
    expr: |
      max by (namespace, cutover) (unlink_dead_letter_jobs)
      > min by (namespace, cutover) (min_over_time(unlink_dead_letter_jobs[6h]))
    labels:
      severity: warning
  - alert: ArtifactStorageLow
    annotations:
      runbook_url: docs/runbook.md#artifactstoragelow
      summary: The volume of {{ $labels.namespace }}/{{ $labels.cutover }} is nearly
        full.
    expr: |
      min by (namespace, cutover) (unlink_storage_free_bytes / unlink_storage_size_bytes)
      < 0.1
    for: 15m
    labels:
      severity: warning
