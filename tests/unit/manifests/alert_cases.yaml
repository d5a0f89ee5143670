# Cases for `promtool test rules`. Each check lists every alert that is firing, so it also shows that
# the others are silent and that several exporters fire an alert once.
rule_files: [../../../manifests/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy cutover, and one worker that has lost the database
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: cutover_phase{namespace="app", cutover="artifacts", phase="Active"}
        values: 1x60
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1x60
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 0x60
      - series: unlink_queue_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1x60
      - series: unlink_queue_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 0x60
      - series: unlink_storage_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1x60
      - series: unlink_storage_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 1x60
      - series: unlink_fence_oldest_age_seconds{namespace="app", cutover="artifacts", pod="a"}
        values: 1x60
      - series: unlink_dead_letter_jobs{namespace="app", cutover="artifacts", pod="a"}
        values: 7x60
    promql_expr_test:
      - expr: &firing count by (alertname, cutover, reason) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: a fence grows old, and is settled
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1x60
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 1x60
      - series: unlink_fence_oldest_age_seconds{namespace="app", cutover="artifacts", pod="a"}
        values: 0+60x5 0x5
      - series: unlink_fence_oldest_age_seconds{namespace="app", cutover="artifacts", pod="b"}
        values: 0+60x5 0x5
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="UnlinkFenceTooOld", cutover="artifacts"}', value: 1}
      - {expr: *firing, eval_time: 6m, exp_samples: []}

  - name: the database goes down under an old fence, and comes back with none
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: cutover_phase{namespace="app", cutover="artifacts", phase="Active"}
        values: 1x60
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1 1 0x19 1x9
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 1 1 0x19 1x9
      - series: unlink_queue_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1 1 0x19 1x9
      - series: unlink_queue_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 1 1 0x19 1x9
      - series: unlink_storage_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1x60
      - series: unlink_storage_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 1x60
      - series: unlink_fence_oldest_age_seconds{namespace="app", cutover="artifacts", pod="a"}
        values: 300 360 stale _x19 0x9
      - series: unlink_fence_oldest_age_seconds{namespace="app", cutover="artifacts", pod="b"}
        values: 300 360 stale _x19 0x9
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="UnlinkFenceTooOld", cutover="artifacts"}', value: 1}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="UnlinkFenceTooOld", cutover="artifacts"}', value: 1}
          - {labels: '{alertname="UnlinkFencesUnknown", cutover="artifacts"}', value: 1}
      - {expr: *firing, eval_time: 22m, exp_samples: []}

  - name: an active cutover has no exporter of fences or of the queue
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: cutover_phase{namespace="app", cutover="artifacts", phase="Active"}
        values: 1x60
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="UnlinkFencesUnknown", cutover="artifacts"}', value: 1}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="UnlinkFencesUnknown", cutover="artifacts"}', value: 1}
          - {labels: '{alertname="UnlinkWorkersUnknown", cutover="artifacts"}', value: 1}

  - name: every exporter is gone
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1 stale}
      - series: cutover_phase{namespace="app", cutover="artifacts", phase="Active"}
        values: 1 stale
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1 stale
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 1 stale
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="UnlinkMetricsAbsent"}', value: 1}
      - expr: *firing
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="UnlinkMetricsAbsent"}', value: 1}

  - name: only the operator is gone
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1 stale}
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1x60
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 1x60
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="CutoverOperatorDown"}', value: 1}

  - name: the operator cannot read the API
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: cutover_observation_success{namespace="app", cutover="artifacts"}
        values: 0x9 1x9
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="CutoverOperatorDown"}', value: 1}
      - {expr: *firing, eval_time: 10m, exp_samples: []}

  - name: the workers cannot read their volume
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1x60
      - series: unlink_fence_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 1x60
      - series: unlink_queue_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 1x60
      - series: unlink_queue_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 1x60
      - series: unlink_storage_observation_success{namespace="app", cutover="artifacts", pod="a"}
        values: 0x60
      - series: unlink_storage_observation_success{namespace="app", cutover="artifacts", pod="b"}
        values: 0x60
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="UnlinkWorkersUnknown", cutover="artifacts"}', value: 1}

  - name: a hold is refused, then lands
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: unlink_tenants_paused{namespace="app", cutover="artifacts", pod="a", reason="hold_refused"}
        values: 0 1 1 0
      - series: unlink_tenants_paused{namespace="app", cutover="artifacts", pod="b", reason="hold_refused"}
        values: 0 1 1 0
      - series: unlink_tenants_paused{namespace="app", cutover="artifacts", pod="a", reason="requested"}
        values: 1x9
    promql_expr_test:
      - {expr: *firing, eval_time: 0m, exp_samples: []}
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="LegalHoldRefused", cutover="artifacts"}', value: 1}
      - {expr: *firing, eval_time: 3m, exp_samples: []}

  - name: a pause explains the backlog until it ends
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: unlink_deletion_paused{namespace="app", cutover="artifacts", pod="a", reason="restored"}
        values: 1x29 0x30
      - series: unlink_deletion_paused{namespace="app", cutover="artifacts", pod="b", reason="restored"}
        values: 1x29 0x30
      - series: unlink_backlog_oldest_age_seconds{namespace="app", cutover="artifacts", pod="a"}
        values: 3660+60x60
      - series: unlink_backlog_oldest_age_seconds{namespace="app", cutover="artifacts", pod="b"}
        values: 3660+60x60
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 29m
        exp_samples:
          - {labels: '{alertname="DeletionPaused", cutover="artifacts", reason="restored"}', value: 1}
      - {expr: *firing, eval_time: 44m, exp_samples: []}
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="DeletionBacklog", cutover="artifacts"}', value: 1}

  - name: waiting for approval is no stall, but a lost node is
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: cutover_stalled{namespace="app", cutover="artifacts"}
        values: 1x60
      - series: cutover_blockers{namespace="app", cutover="artifacts", reason="SignoffMissing"}
        values: 2x29 stale
      - series: cutover_blockers{namespace="app", cutover="artifacts", reason="NodeLost"}
        values: _x30 1x30
      - series: cutover_blockers{namespace="app", cutover="artifacts", reason="PodVanished"}
        values: _x30 3x30
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="CutoverStalled", cutover="artifacts"}', value: 1}

  - name: an old worker keeps trying to return
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: cutover_old_workers_returning{namespace="app", cutover="artifacts"}
        values: 0 1x9 0
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="OldWorkerReturning", cutover="artifacts"}', value: 1}
      - {expr: *firing, eval_time: 11m, exp_samples: []}

  - name: a job is set aside, and is out of sight while it is looked at again
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: unlink_waiting_jobs{namespace="app", cutover="artifacts", reason="file_missing"}
        values: 1x9 0 1x9 0x10
      - series: unlink_waiting_jobs{namespace="app", cutover="artifacts", reason="legal_hold"}
        values: 5x30
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: '{alertname="DeletionJobsSetAside", cutover="artifacts", reason="file_missing"}'
            value: 1
      - {expr: *firing, eval_time: 27m, exp_samples: []}

  - name: a job may wait for a day, and for a hold for a year
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x200}
      - series: unlink_waiting_oldest_age_seconds{namespace="app", cutover="artifacts", reason="tenant_busy"}
        values: 90000x70 0x130
      - series: unlink_waiting_oldest_age_seconds{namespace="app", cutover="artifacts", reason="legal_hold"}
        values: 90000x99 40000000x100
    promql_expr_test:
      - {expr: *firing, eval_time: 59m, exp_samples: []}
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - labels: '{alertname="DeletionJobsWaiting", cutover="artifacts", reason="tenant_busy"}'
            value: 1
      - expr: *firing
        eval_time: 165m
        exp_samples:
          - labels: '{alertname="DeletionJobsWaiting", cutover="artifacts", reason="legal_hold"}'
            value: 1

  - name: an audit row is late
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: unlink_owed_audit_oldest_age_seconds{namespace="app", cutover="artifacts", pod="a"}
        values: 0+60x20 0x5
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="DeletionAuditLate", cutover="artifacts"}', value: 1}
      - {expr: *firing, eval_time: 22m, exp_samples: []}

  - name: new dead letters fire for six hours
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x400}
      - series: unlink_dead_letter_jobs{namespace="app", cutover="artifacts", pod="a"}
        values: 7 7 9x400
      - series: unlink_dead_letter_jobs{namespace="app", cutover="artifacts", pod="b"}
        values: 7 7 9x400
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="DeletionDeadLetters", cutover="artifacts"}', value: 1}
      - {expr: *firing, eval_time: 370m, exp_samples: []}

  - name: the volume fills
    interval: 1m
    input_series:
      - {series: cutover_operator_info, values: 1x60}
      - series: unlink_storage_size_bytes{namespace="app", cutover="artifacts", pod="a"}
        values: 100x60
      - series: unlink_storage_size_bytes{namespace="app", cutover="artifacts", pod="b"}
        values: 100x60
      - series: unlink_storage_free_bytes{namespace="app", cutover="artifacts", pod="a"}
        values: 10x9 9x50
      - series: unlink_storage_free_bytes{namespace="app", cutover="artifacts", pod="b"}
        values: 10x9 9x50
    promql_expr_test:
      - {expr: *firing, eval_time: 24m, exp_samples: []}
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="ArtifactStorageLow", cutover="artifacts"}', value: 1}
