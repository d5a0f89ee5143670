# The operator's image. Each cutover names its workers' image.
image:
  # A release's chart names that release's image. From a clone, build and push your own.
  repository: deletion-cutover
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Namespaces that hold cutovers. They must exist. Empty means all, with cluster-wide rights.
watchNamespaces: []

# If not empty, the only Secrets that the operator's role lets it read. It can never list them.
secretNames: []

# Up to 12 custom kinds with a scale subresource that may be named as old workloads. For example:
#   - {group: argoproj.io, kind: Rollout, resource: rollouts}
extraWorkloadKinds: []

approvals:
  # False lets one user sign both Release and Security.
  twoPeople: true

networkPolicy:
  # Closes all but the metrics port of the operator, and of workers in watchNamespaces.
  enabled: true
  # NetworkPolicy peers that may scrape. Empty means anyone.
  # Set it in a namespace that denies ingress by default.
  metricsFrom: []
  # NetworkPolicy egress rules for the operator: DNS, the API server and the databases.
  # Empty leaves egress open.
  egress: []

# These two need the Prometheus Operator's CRDs. `labels` are what your Prometheus selects.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # Where on-call engineers read the runbook. A release's chart links to that release's.
  runbookUrl: docs/runbook.md
  thresholds:
    fenceAgeSeconds: 120
    backlogAgeSeconds: 3600
    waitingAgeSeconds: 86400
    heldAgeSeconds: 31536000
    freeSpaceRatio: 0.1

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# The operator's pod.
resources:
  requests: {cpu: 50m, memory: 160Mi}
  limits: {memory: 512Mi}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
