# For a cluster that runs kube-prometheus-stack as the release `monitoring`.
image:
  repository: registry.example.com/deletion-cutover
watchNamespaces: [boardreadyops]
secretNames: [worker-db, migrator-db, db-ca]
networkPolicy:
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
podMonitor:
  enabled: true
  labels: {release: monitoring}
prometheusRule:
  enabled: true
  labels: {release: monitoring}
  alertLabels: {team: platform}
  runbookUrl: https://docs.example.com/deletion-cutover/runbook
dashboard:
  enabled: true
