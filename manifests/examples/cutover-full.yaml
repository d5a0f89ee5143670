apiVersion: deletioncutover.io/v1alpha1
kind: DeletionCutover
metadata:
  name: artifacts
spec:
  database:
    secretKeyRef: {name: worker-db, key: DATABASE_URL}
    migrationSecretKeyRef: {name: migrator-db, key: DATABASE_URL}
    caSecretKeyRef: {name: db-ca, key: ca.crt}
  storage:
    claimName: artifacts
    # It uploads artifacts, and never deletes one.
    otherWriters:
      - {kind: Deployment, name: web}
  oldWorkers:
    workloads:
      # This process also runs webhook loops. With a blank root it deletes nothing.
      - kind: Deployment
        name: worker
        allowWithEnv: {ARTIFACT_STORAGE_ROOT: ""}
      - {kind: CronJob, name: nightly-purge}
    externalHosts: [legacy-vm-1]
  newWorkers:
    image: registry.example.com/deletion-cutover:0.2.0
    replicas: 2
    podTemplate:
      metadata:
        labels: {team: platform}
      spec:
        imagePullSecrets: [{name: registry}]
        # The owner of the files.
        securityContext: {runAsUser: 1001, runAsGroup: 1001}
        containers:
          - name: worker
            volumeMounts: [{name: artifacts, subPath: artifacts}]
        nodeSelector: {pool: storage}
