# What the PodMonitors do, for a Prometheus that has no operator. Copy alerts.yaml beside it.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: deletion-cutover-operator
    # A series names the cutover's namespace, which is not the operator's.
    honor_labels: true
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: app.kubernetes.io/name=deletion-cutover,app.kubernetes.io/component=operator
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}

  - job_name: deletion-cutover-workers
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - {role: pod, label: deletioncutover.io/role=worker}
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: health}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - source_labels: [__meta_kubernetes_pod_label_deletioncutover_io_cutover]
        target_label: cutover
