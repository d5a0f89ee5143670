# The least that a cutover needs. `kubectl cutover init` writes one from a live workload.
apiVersion: deletioncutover.io/v1alpha1
kind: DeletionCutover
metadata:
  name: artifacts
spec:
  database:
    secretKeyRef: {name: app-db, key: DATABASE_URL}
  storage:
    claimName: artifacts
  oldWorkers:
    workloads:
      - {kind: Deployment, name: worker}
    externalHosts: []
  newWorkers:
    image: registry.example.com/deletion-cutover:0.2.0
