{{- /* The rule groups. Each alert aggregates by cutover, so that many replicas fire it once. */ -}}
{{- define "cutover.alerts" -}}
{{- $limits := .Values.prometheusRule.thresholds -}}
{{- $runbook := .Values.prometheusRule.runbookUrl -}}
{{- $name := "{{ $labels.namespace }}/{{ $labels.cutover }}" -}}
groups:
  - name: deletion-cutover
    rules:
      # The second half keeps it firing while the database cannot be read: unknown is not settled.
      - alert: UnlinkFenceTooOld
        expr: |
          max by (namespace, cutover) (unlink_fence_oldest_age_seconds) > {{ int $limits.fenceAgeSeconds }}
          or (
            max by (namespace, cutover) (ALERTS{alertname="UnlinkFenceTooOld", alertstate="firing"})
            and max by (namespace, cutover) (unlink_fence_observation_success) == 0
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $name }} has a stuck fence, so its tenant cannot be put on hold."
          runbook_url: {{ printf "%s#unlinkfencetooold" $runbook | quote }}

      - alert: LegalHoldRefused
        expr: max by (namespace, cutover) (unlink_tenants_paused{reason="hold_refused"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $name }} paused a tenant: a legal hold or a change of owner did not take effect."
          runbook_url: {{ printf "%s#legalholdrefused" $runbook | quote }}

      - alert: UnlinkFencesUnknown
        expr: |
          max by (namespace, cutover) (unlink_fence_observation_success) == 0
          or (
            max by (namespace, cutover) (cutover_phase{phase=~"Active|Paused"}) == 1
            unless max by (namespace, cutover) (unlink_fence_observation_success)
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Nothing can read the fences of {{ $name }}."
          runbook_url: {{ printf "%s#unlinkfencesunknown" $runbook | quote }}

      - alert: UnlinkMetricsAbsent
        expr: absent(unlink_fence_observation_success) and absent(cutover_operator_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Neither the operator nor any worker is scraped, so no fence alert can fire."
          runbook_url: {{ printf "%s#unlinkmetricsabsent" $runbook | quote }}

      - alert: CutoverOperatorDown
        expr: |
          (absent(cutover_operator_info) unless absent(unlink_fence_observation_success))
          or min(cutover_observation_success) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The operator is not scraped, or cannot read the Kubernetes API."
          runbook_url: {{ printf "%s#cutoveroperatordown" $runbook | quote }}

      - alert: UnlinkWorkersUnknown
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
        labels: {severity: warning}
        annotations:
          summary: "No worker of {{ $name }} reports both its queue and its volume."
          runbook_url: {{ printf "%s#unlinkworkersunknown" $runbook | quote }}

      - alert: DeletionPaused
        expr: max by (namespace, cutover, reason) (unlink_deletion_paused) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Deletion is paused for {{ $name }} ({{ "{{ $labels.reason }}" }})."
          runbook_url: {{ printf "%s#deletionpaused" $runbook | quote }}

      # Approval may take days, and a pause has its own alert.
      - alert: CutoverStalled
        expr: |
          max by (namespace, cutover) (cutover_stalled) == 1
          and max by (namespace, cutover) (
            cutover_blockers{reason!~"SignoffMissing|SecondApproverNeeded|DeletionPaused"}
          ) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $name }} is blocked and needs a person."
          runbook_url: {{ printf "%s#cutoverstalled" $runbook | quote }}

      - alert: OldWorkerReturning
        expr: max by (namespace, cutover) (cutover_old_workers_returning) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Something keeps trying to start the old workers of {{ $name }}."
          runbook_url: {{ printf "%s#oldworkerreturning" $runbook | quote }}

      - alert: DeletionBacklog
        expr: |
          max by (namespace, cutover) (unlink_backlog_oldest_age_seconds) > {{ int $limits.backlogAgeSeconds }}
          unless max by (namespace, cutover) (unlink_deletion_paused) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $name }} is falling behind its deletion queue."
          runbook_url: {{ printf "%s#deletionbacklog" $runbook | quote }}

      # Over 5 min, because a job shows no cause while a worker is looking at it again.
      - alert: DeletionJobsSetAside
        expr: |
          max by (namespace, cutover, reason) (max_over_time(
            unlink_waiting_jobs{reason=~"file_differs|file_missing|file_newer|file_unreachable|partial_restore|tenant_unknown"}[5m]
          )) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $name }} has set deletion jobs aside for a person ({{ "{{ $labels.reason }}" }})."
          runbook_url: {{ printf "%s#deletionjobssetaside" $runbook | quote }}

      - alert: DeletionJobsWaiting
        expr: |
          max by (namespace, cutover, reason) (
            max_over_time(unlink_waiting_oldest_age_seconds{
              reason!~"file_differs|file_missing|file_newer|file_unreachable|partial_restore|tenant_unknown|legal_hold"
            }[5m]) > {{ int (default 86400 $limits.waitingAgeSeconds) }}
            or unlink_waiting_oldest_age_seconds{reason="legal_hold"} > {{ int (default 31536000 $limits.heldAgeSeconds) }}
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Deletion jobs of {{ $name }} have waited long ({{ "{{ $labels.reason }}" }})."
          runbook_url: {{ printf "%s#deletionjobswaiting" $runbook | quote }}

      - alert: DeletionAuditLate
        expr: max by (namespace, cutover) (unlink_owed_audit_oldest_age_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: "{{ $name }} has audit rows that the application's table has not taken."
          runbook_url: {{ printf "%s#deletionauditlate" $runbook | quote }}

      # A dead letter may be left for good, and an alert on the total would then never resolve.
      - alert: DeletionDeadLetters
        expr: |
          max by (namespace, cutover) (unlink_dead_letter_jobs)
          > min by (namespace, cutover) (min_over_time(unlink_dead_letter_jobs[6h]))
        labels: {severity: warning}
        annotations:
          summary: "{{ $name }} gave up on deletion jobs in the last 6 hours."
          runbook_url: {{ printf "%s#deletiondeadletters" $runbook | quote }}

      - alert: ArtifactStorageLow
        expr: |
          min by (namespace, cutover) (unlink_storage_free_bytes / unlink_storage_size_bytes)
          < {{ $limits.freeSpaceRatio }}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The volume of {{ $name }} is nearly full."
          runbook_url: {{ printf "%s#artifactstoragelow" $runbook | quote }}
{{- end }}
