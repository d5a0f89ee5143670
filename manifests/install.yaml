# Rendered from manifests/chart by `make manifests`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: deletion-cutover-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: deletion-cutover/crds/cutoversignoffs.yaml
# Generated from the models by `make manifests`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cutoversignoffs.deletioncutover.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: deletioncutover.io
  scope: Namespaced
  names:
    kind: CutoverSignoff
    plural: cutoversignoffs
    singular: cutoversignoff
    shortNames:
    - signoff
    - signoffs
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cutover
      type: string
      jsonPath: .spec.cutoverName
    - name: Type
      type: string
      jsonPath: .spec.type
    - name: Signer
      type: string
      jsonPath: .spec.signer
    - name: Attempt
      type: integer
      jsonPath: .spec.attempt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        description: One person's immutable word on one attempt of a DeletionCutover.
        properties:
          spec:
            properties:
              type:
                enum:
                - Release
                - Security
                - HostStopped
                - PodStopped
                - Pause
                - Resume
                - Abort
                - HoldDesk
                type: string
                description: What the signer approves, states or asks for.
              cutoverName:
                description: The cutover's metadata.name.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              cutoverUid:
                description: The cutover's metadata.uid.
                maxLength: 64
                minLength: 1
                type: string
              attempt:
                description: The cutover's status.attempt.
                minimum: 1
                type: integer
              planDigest:
                description: The cutover's status.planDigest.
                maxLength: 71
                pattern: ^sha256:[0-9a-f]{64}$
                type: string
              signer:
                description: The Kubernetes user who creates this object.
                maxLength: 512
                minLength: 1
                type: string
              reason:
                maxLength: 2048
                type: string
                description: Why, in up to 2,048 characters. The status quotes it, so name no tenant.
              host:
                maxLength: 253
                minLength: 1
                pattern: ^[A-Za-z0-9][-A-Za-z0-9._:]*$
                type: string
                description: 'For HostStopped: the host''s name.'
              workers:
                items:
                  maxLength: 512
                  type: string
                maxItems: 256
                type: array
                description: 'For HostStopped: ids from the queue. Default: the host''s, if it has only
                  one.'
              restored:
                type: boolean
                description: 'For Resume: the database was restored, and its holds are checked.'
              podName:
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: 'For PodStopped: the pod''s name.'
              podUid:
                maxLength: 64
                minLength: 1
                type: string
                description: 'For PodStopped: the uid in status.pods.'
              readsVolume:
                type: boolean
                description: 'For HoldDesk: mount the volume read-only.'
            required:
            - type
            - cutoverName
            - cutoverUid
            - attempt
            - planDigest
            - signer
            type: object
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a sign-off cannot be changed
            - rule: has(self.host) == (self.type == 'HostStopped')
              message: host goes with type HostStopped
            - rule: '!has(self.workers) || has(self.host)'
              message: workers goes with type HostStopped
            - rule: has(self.podName) == (self.type == 'PodStopped') && has(self.podUid) == has(self.podName)
              message: podName and podUid go with type PodStopped

---
# Source: deletion-cutover/crds/deletioncutovers.yaml
# Generated from the models by `make manifests`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deletioncutovers.deletioncutover.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: deletioncutover.io
  scope: Namespaced
  names:
    kind: DeletionCutover
    plural: deletioncutovers
    singular: deletioncutover
    shortNames:
    - cutover
    - cutovers
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.newWorkers.replicas
        statusReplicasPath: .status.workers.replicas
        labelSelectorPath: .status.workers.selector
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Blocker
      type: string
      jsonPath: .status.blockers[0].reason
    - name: Workers
      type: integer
      jsonPath: .status.workers.ready
    - name: Queue
      type: integer
      jsonPath: .status.deletion.dueJobs
    - name: Attempt
      type: integer
      jsonPath: .status.attempt
      priority: 1
    - name: Digest
      type: string
      jsonPath: .status.planDigest
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        description: Replaces unfenced deletion workers with fenced ones, with proof.
        properties:
          spec:
            properties:
              database:
                properties:
                  secretKeyRef:
                    properties:
                      name:
                        description: A Secret in the cutover's namespace.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The workers' PostgreSQL URL. A short Service name means one in this namespace.
                  caSecretKeyRef:
                    properties:
                      name:
                        description: A Secret in the cutover's namespace.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: A private CA, as PEM. Connections then verify the server.
                  migrationSecretKeyRef:
                    properties:
                      name:
                        description: A Secret in the cutover's namespace.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: 'The tables'' owner''s URL, which workers never get. Default: secretKeyRef.'
                  takeOverFrom:
                    maxLength: 512
                    type: string
                    description: The lost cutover that still owns the database, as the blocker names it.
                required:
                - secretKeyRef
                type: object
              storage:
                properties:
                  claimName:
                    description: The artifacts' PersistentVolumeClaim. ReadWriteOncePod is refused.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  otherWriters:
                    description: Workloads that mount the claim writable and never delete from it.
                    items:
                      properties:
                        kind:
                          maxLength: 63
                          pattern: ^[A-Z][A-Za-z0-9]*$
                          type: string
                        name:
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        apiVersion:
                          maxLength: 317
                          pattern: ^([a-z0-9][-a-z0-9.]*/)?v[a-z0-9]+$
                          type: string
                          description: Needed for a kind that Kubernetes does not ship.
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 256
                    type: array
                required:
                - claimName
                type: object
              oldWorkers:
                properties:
                  workloads:
                    description: Every workload in this namespace that runs the old worker.
                    items:
                      properties:
                        kind:
                          maxLength: 63
                          pattern: ^[A-Z][A-Za-z0-9]*$
                          type: string
                        name:
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        apiVersion:
                          maxLength: 317
                          pattern: ^([a-z0-9][-a-z0-9.]*/)?v[a-z0-9]+$
                          type: string
                          description: Needed for a kind that Kubernetes does not ship.
                        allowWithEnv:
                          additionalProperties:
                            maxLength: 1024
                            type: string
                          maxProperties: 16
                          type: object
                          description: After the gate, start it again with these variables, and admit
                            it only so.
                          minProperties: 1
                          x-kubernetes-validations:
                          - rule: self.all(name, name.matches('^[A-Za-z_][-.A-Za-z0-9_]*$'))
                            message: keys must name variables
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - kind
                    - name
                    x-kubernetes-list-type: map
                  externalHosts:
                    description: Every host outside the cluster that runs it, or []. Each needs a sign-off.
                    items:
                      maxLength: 253
                      minLength: 1
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9._:]*$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                required:
                - workloads
                - externalHosts
                type: object
              newWorkers:
                properties:
                  image:
                    description: The deletion-cutover image.
                    maxLength: 1024
                    minLength: 1
                    pattern: ^\S+$
                    type: string
                  replicas:
                    default: 2
                    description: The scale subresource sets it.
                    maximum: 256
                    minimum: 0
                    type: integer
                  podTemplate:
                    properties:
                      metadata:
                        properties:
                          labels:
                            additionalProperties:
                              maxLength: 4096
                              type: string
                            maxProperties: 128
                            type: object
                          annotations:
                            additionalProperties:
                              maxLength: 4096
                              type: string
                            maxProperties: 128
                            type: object
                        type: object
                      spec:
                        description: Any part of a PodSpec. The workers' container is named `worker`,
                          its volume `artifacts`.
                        properties:
                          containers:
                            items:
                              properties:
                                name:
                                  maxLength: 253
                                  type: string
                              required:
                              - name
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 32
                            type: array
                          initContainers:
                            items:
                              properties:
                                name:
                                  maxLength: 253
                                  type: string
                              required:
                              - name
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 32
                            type: array
                          volumes:
                            items:
                              properties:
                                name:
                                  maxLength: 253
                                  type: string
                              required:
                              - name
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 128
                            type: array
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    description: Merged over the default pod template. Lists merge by name.
                required:
                - image
                type: object
            required:
            - database
            - storage
            - oldWorkers
            - newWorkers
            type: object
          status:
            properties:
              observedGeneration:
                default: -1
                description: The generation that this describes.
                type: integer
              phase:
                enum:
                - AwaitingApproval
                - Preparing
                - Quiescing
                - Verifying
                - Migrating
                - Starting
                - Active
                - Paused
                - Aborted
                type: string
                description: How far the cutover has come.
              attempt:
                default: 1
                description: Sign-offs must name it. Each abort adds one.
                type: integer
              planDigest:
                maxLength: 71
                pattern: ^sha256:[0-9a-f]{64}$
                type: string
                description: The hash of plan.terms. Sign-offs must name it.
              plan:
                properties:
                  terms:
                    properties:
                      oldWorkloads:
                        items:
                          properties:
                            kind:
                              maxLength: 63
                              pattern: ^[A-Z][A-Za-z0-9]*$
                              type: string
                            name:
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            apiVersion:
                              maxLength: 317
                              pattern: ^([a-z0-9][-a-z0-9.]*/)?v[a-z0-9]+$
                              type: string
                              description: Needed for a kind that Kubernetes does not ship.
                            allowWithEnv:
                              additionalProperties:
                                maxLength: 1024
                                type: string
                              maxProperties: 16
                              type: object
                              description: After the gate, start it again with these variables, and admit
                                it only so.
                              minProperties: 1
                            selector:
                              description: Its pods' labels. A bare pod, a Job and a CronJob are also
                                known by name.
                              items:
                                properties:
                                  key:
                                    maxLength: 512
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      maxLength: 512
                                      type: string
                                    maxItems: 256
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 128
                              type: array
                            onlyWriters:
                              type: boolean
                              description: The selector reaches only pods that can write the claim.
                            images:
                              items:
                                maxLength: 512
                                type: string
                              maxItems: 128
                              type: array
                            handBack:
                              type: boolean
                              description: After the gate, the operator starts it again with allowWithEnv.
                          required:
                          - kind
                          - name
                          type: object
                        maxItems: 64
                        type: array
                      externalHosts:
                        items:
                          maxLength: 253
                          minLength: 1
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9._:]*$
                          type: string
                        maxItems: 128
                        type: array
                      claimName:
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      otherWriters:
                        items:
                          properties:
                            kind:
                              maxLength: 63
                              pattern: ^[A-Z][A-Za-z0-9]*$
                              type: string
                            name:
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            apiVersion:
                              maxLength: 317
                              pattern: ^([a-z0-9][-a-z0-9.]*/)?v[a-z0-9]+$
                              type: string
                              description: Needed for a kind that Kubernetes does not ship.
                          required:
                          - kind
                          - name
                          type: object
                        maxItems: 256
                        type: array
                      newImage:
                        maxLength: 1024
                        minLength: 1
                        pattern: ^\S+$
                        type: string
                      sidecarImages:
                        items:
                          maxLength: 512
                          type: string
                        maxItems: 128
                        type: array
                      databaseIdentity:
                        maxLength: 512
                        type: string
                      takesOverFrom:
                        maxLength: 512
                        type: string
                      migrations:
                        items:
                          properties:
                            name:
                              maxLength: 512
                              type: string
                            checksum:
                              maxLength: 512
                              type: string
                          required:
                          - name
                          - checksum
                          type: object
                        maxItems: 256
                        type: array
                    required:
                    - oldWorkloads
                    - externalHosts
                    - claimName
                    - otherWriters
                    - newImage
                    - databaseIdentity
                    - migrations
                    type: object
                  impacts:
                    items:
                      properties:
                        workload:
                          description: Kind/name.
                          maxLength: 512
                          type: string
                        replicas:
                          type: integer
                        pods:
                          default: 0
                          type: integer
                        effect:
                          description: How it is stopped, and what is down meanwhile.
                          maxLength: 2048
                          type: string
                        managers:
                          items:
                            description: An autoscaler or GitOps tool that has a say in an old workload.
                            properties:
                              name:
                                maxLength: 512
                                type: string
                              effect:
                                description: What it will do during the cutover, and what to do about
                                  it.
                                maxLength: 2048
                                type: string
                            required:
                            - name
                            - effect
                            type: object
                          maxItems: 16
                          type: array
                      required:
                      - workload
                      - effect
                      type: object
                    maxItems: 64
                    type: array
                  queueWorkers:
                    items:
                      description: A worker id that holds a lease, or that ended a job lately.
                      properties:
                        id:
                          maxLength: 512
                          type: string
                        runsOn:
                          maxLength: 512
                          type: string
                          description: Pod/name or Host/name; absent if unknown.
                        activeAt:
                          format: date-time
                          type: string
                          description: When it last worked. Set once it has blocked, to keep it on the
                            list.
                          maxLength: 64
                        leaseEnds:
                          format: date-time
                          type: string
                          maxLength: 64
                      required:
                      - id
                      type: object
                    maxItems: 256
                    type: array
                  checks:
                    items:
                      description: Something that is tried before anyone signs.
                      properties:
                        name:
                          maxLength: 512
                          type: string
                        state:
                          enum:
                          - Running
                          - Passed
                          - Failed
                          type: string
                        message:
                          default: ''
                          description: Why it failed, or what it could not try yet.
                          maxLength: 2048
                          type: string
                        revision:
                          maxLength: 512
                          type: string
                      required:
                      - name
                      - state
                      type: object
                    maxItems: 8
                    type: array
                  lapsedAttempts:
                    default: 0
                    description: Jobs whose lease once expired unfinished.
                    type: integer
                  alreadyMigrated:
                    default: false
                    description: 0104 is there, so the cutover adopts it.
                    type: boolean
                required:
                - terms
                type: object
                description: What approvers are shown. They sign its terms.
              blockers:
                description: What is in the way, each with the command to run.
                items:
                  properties:
                    reason:
                      enum:
                      - SecretMissing
                      - ClaimMissing
                      - WorkloadMissing
                      - WorkloadUnsupported
                      - SelectorTooWide
                      - OldImageAsNew
                      - WorkersRefused
                      - DatabaseUnavailable
                      - DatabaseRefused
                      - DatabaseBusy
                      - DatabaseChanged
                      - DatabaseOwnedByAnother
                      - SchemaDrift
                      - UnmatchedHolds
                      - UndeclaredWriter
                      - UndeclaredWorker
                      - ActiveAfterStop
                      - PolicyNotEnforced
                      - SignoffMissing
                      - SecondApproverNeeded
                      - PreflightRunning
                      - PreflightFailed
                      - PodStillRunning
                      - PodVanished
                      - NodeLost
                      - TooManyPods
                      - WorkloadNotRestored
                      - WorkersNotReady
                      - KubernetesRefused
                      - DeletionPaused
                      - OldWorkerReturning
                      - PlanFrozen
                      - WorkloadNotHandedBack
                      - FenceUnresolved
                      - TenantsPaused
                      - DeadLetters
                      type: string
                    object:
                      description: Kind/name of what is in the way.
                      maxLength: 512
                      type: string
                    message:
                      maxLength: 2048
                      type: string
                    command:
                      description: What to run to clear it, or to see why it stands.
                      maxLength: 2048
                      type: string
                    role:
                      maxLength: 512
                      type: string
                      description: Who may run that command.
                    selfClearing:
                      default: false
                      description: Waiting is normally enough.
                      type: boolean
                    since:
                      format: date-time
                      type: string
                      maxLength: 64
                  required:
                  - reason
                  - object
                  - message
                  - command
                  type: object
                maxItems: 64
                type: array
              warnings:
                description: Problems that block nothing.
                items:
                  properties:
                    reason:
                      enum:
                      - SecretMissing
                      - ClaimMissing
                      - WorkloadMissing
                      - WorkloadUnsupported
                      - SelectorTooWide
                      - OldImageAsNew
                      - WorkersRefused
                      - DatabaseUnavailable
                      - DatabaseRefused
                      - DatabaseBusy
                      - DatabaseChanged
                      - DatabaseOwnedByAnother
                      - SchemaDrift
                      - UnmatchedHolds
                      - UndeclaredWriter
                      - UndeclaredWorker
                      - ActiveAfterStop
                      - PolicyNotEnforced
                      - SignoffMissing
                      - SecondApproverNeeded
                      - PreflightRunning
                      - PreflightFailed
                      - PodStillRunning
                      - PodVanished
                      - NodeLost
                      - TooManyPods
                      - WorkloadNotRestored
                      - WorkersNotReady
                      - KubernetesRefused
                      - DeletionPaused
                      - OldWorkerReturning
                      - PlanFrozen
                      - WorkloadNotHandedBack
                      - FenceUnresolved
                      - TenantsPaused
                      - DeadLetters
                      type: string
                    object:
                      description: Kind/name of what is in the way.
                      maxLength: 512
                      type: string
                    message:
                      maxLength: 2048
                      type: string
                    command:
                      description: What to run to clear it, or to see why it stands.
                      maxLength: 2048
                      type: string
                    role:
                      maxLength: 512
                      type: string
                      description: Who may run that command.
                    selfClearing:
                      default: false
                      description: Waiting is normally enough.
                      type: boolean
                    since:
                      format: date-time
                      type: string
                      maxLength: 64
                  required:
                  - reason
                  - object
                  - message
                  - command
                  type: object
                maxItems: 64
                type: array
              conditions:
                description: Ready, Reconciling, Stalled, Quiesced and Migrated.
                items:
                  properties:
                    type:
                      maxLength: 512
                      type: string
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      maxLength: 512
                      type: string
                    message:
                      maxLength: 2048
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                      maxLength: 64
                    observedGeneration:
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                maxItems: 8
                type: array
              signoffs:
                description: Each sign-off, as Counted, Pending, Applied, or Ignored with a note.
                items:
                  properties:
                    name:
                      maxLength: 512
                      type: string
                    uid:
                      maxLength: 64
                      minLength: 1
                      type: string
                    type:
                      enum:
                      - Release
                      - Security
                      - HostStopped
                      - PodStopped
                      - Pause
                      - Resume
                      - Abort
                      - HoldDesk
                      type: string
                    signer:
                      maxLength: 512
                      type: string
                    signedAt:
                      format: date-time
                      type: string
                      maxLength: 64
                    attempt:
                      type: integer
                    planDigest:
                      maxLength: 71
                      pattern: ^sha256:[0-9a-f]{64}$
                      type: string
                    subject:
                      maxLength: 512
                      type: string
                      description: The host, or the pod's name.
                    reason:
                      maxLength: 512
                      type: string
                    state:
                      enum:
                      - Counted
                      - Pending
                      - Applied
                      - Ignored
                      type: string
                    note:
                      maxLength: 512
                      type: string
                      description: Why it is ignored.
                  required:
                  - name
                  - uid
                  - type
                  - signer
                  - signedAt
                  - attempt
                  - planDigest
                  - state
                  type: object
                maxItems: 512
                type: array
              pods:
                description: Each pod that may be an old worker, and its proof of stop.
                items:
                  properties:
                    name:
                      maxLength: 512
                      type: string
                    uid:
                      maxLength: 64
                      minLength: 1
                      type: string
                    workload:
                      maxLength: 512
                      type: string
                    node:
                      maxLength: 512
                      type: string
                    workerNames:
                      description: Its names in the queue, if not its own.
                      items:
                        maxLength: 512
                        type: string
                      maxItems: 8
                      type: array
                    proof:
                      enum:
                      - ContainersTerminated
                      - NeverScheduled
                      - SignedOff
                      type: string
                    stoppedAt:
                      format: date-time
                      type: string
                      maxLength: 64
                    signedBy:
                      maxLength: 512
                      type: string
                  required:
                  - name
                  - uid
                  - workload
                  type: object
                maxItems: 1000
                type: array
              stoppedWorkloads:
                description: The replica counts that an abort or a hand-back restores.
                items:
                  properties:
                    kind:
                      maxLength: 63
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    apiVersion:
                      maxLength: 317
                      pattern: ^([a-z0-9][-a-z0-9.]*/)?v[a-z0-9]+$
                      type: string
                      description: Needed for a kind that Kubernetes does not ship.
                    replicas:
                      description: What an abort restores. For a CronJob, 0 is suspended.
                      type: integer
                    handedBackAt:
                      format: date-time
                      type: string
                      description: When it was started with its env.
                      maxLength: 64
                    readyAt:
                      format: date-time
                      type: string
                      description: When it was then seen to run again.
                      maxLength: 64
                  required:
                  - kind
                  - name
                  - replicas
                  type: object
                maxItems: 256
                type: array
              databaseIdentity:
                maxLength: 512
                type: string
                description: The database this attempt began on.
              prepared:
                default: false
                description: This attempt has prepared the database.
                type: boolean
              preflightPassed:
                maxLength: 512
                type: string
                description: The revision of the workers' pod that passed the second preflight.
              lockedAt:
                format: date-time
                type: string
                description: When old pods were first seen denied.
                maxLength: 64
              gateSent:
                default: false
                description: This attempt may have committed 0104.
                type: boolean
              gatedAt:
                format: date-time
                type: string
                description: When 0104 committed.
                maxLength: 64
              paused:
                enum:
                - requested
                - restored
                - drift
                type: string
                description: Why all deletion is paused.
              colocateWith:
                additionalProperties:
                  maxLength: 4096
                  type: string
                maxProperties: 128
                type: object
                description: 'With a ReadWriteOnce claim: labels of the pods whose node the workers join.'
              workers:
                properties:
                  desired:
                    type: integer
                  ready:
                    type: integer
                  updated:
                    type: integer
                  replicas:
                    type: integer
                    description: For the scale subresource.
                  selector:
                    maxLength: 512
                    type: string
                    description: For the scale subresource.
                required:
                - desired
                - ready
                - updated
                type: object
                description: Counts of the new workers.
              toolboxImage:
                maxLength: 1024
                minLength: 1
                pattern: ^\S+$
                type: string
                description: The last image known to suit the database, for toolbox pods.
              deletion:
                description: Counts from the database. Absent while they cannot be read.
                properties:
                  observedAt:
                    format: date-time
                    type: string
                    maxLength: 64
                  dueJobs:
                    type: integer
                  waitingJobs:
                    description: Jobs that are not due yet, such as a held tenant's.
                    type: integer
                  deadLetters:
                    type: integer
                  estimated:
                    description: A count of jobs is from a sample.
                    type: boolean
                  filesPerSecond:
                    type: number
                    description: Since the observation before.
                  fencesBegun:
                    description: A counter of the server's, from which the rate comes.
                    type: integer
                  unresolvedFences:
                    type: integer
                  pausedTenants:
                    type: integer
                required:
                - observedAt
                - dueJobs
                - waitingJobs
                - deadLetters
                - estimated
                - fencesBegun
                - unresolvedFences
                - pausedTenants
                type: object
              timeline:
                description: When each phase began.
                items:
                  properties:
                    phase:
                      enum:
                      - AwaitingApproval
                      - Preparing
                      - Quiescing
                      - Verifying
                      - Migrating
                      - Starting
                      - Active
                      - Paused
                      - Aborted
                      type: string
                    at:
                      format: date-time
                      type: string
                      maxLength: 64
                    attempt:
                      type: integer
                  required:
                  - phase
                  - at
                  - attempt
                  type: object
                maxItems: 128
                type: array
            type: object
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 48
          message: metadata.name may have at most 48 characters

---
# Source: deletion-cutover/templates/networkpolicy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deletion-cutover-operator
  namespace: deletion-cutover-system
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: deletion-cutover
      app.kubernetes.io/instance: "deletion-cutover"
      app.kubernetes.io/component: operator
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}]
      from: []
---
# Source: deletion-cutover/templates/operator.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deletion-cutover
  namespace: deletion-cutover-system
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
---
# Source: deletion-cutover/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: deletion-cutover-operator
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
rules:
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers], verbs: [get, list, watch, patch]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers/status], verbs: [update]}
  # It deletes only the requests for a hold desk.
  - {apiGroups: [deletioncutover.io], resources: [cutoversignoffs], verbs: [list, watch, delete]}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # It creates pods only as dry runs and as hold desks.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [limitranges], verbs: [get, create, update, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [replicationcontrollers/scale], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update, patch]}
  - {apiGroups: [apps], resources: [statefulsets, daemonsets, replicasets], verbs: [get, list, patch]}
  - {apiGroups: [apps], resources: [deployments/scale, statefulsets/scale, replicasets/scale], verbs: [get, patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, create, delete]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list]}
---
# Source: deletion-cutover/templates/rbac-people.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: deletion-cutover-author
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
rules:
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers, cutoversignoffs], verbs: [get, list, watch]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers], verbs: [create, update, patch, delete]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers/scale], verbs: [get, update, patch]}
---
# Source: deletion-cutover/templates/rbac-people.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: deletion-cutover-hold-manager
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
rules:
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers, cutoversignoffs], verbs: [get, list, watch]}
  - {apiGroups: [deletioncutover.io], resources: [cutoversignoffs], verbs: [create]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers], verbs: [handle-holds]}
  # The hold-desk policy narrows this to commands about holds.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
---
# Source: deletion-cutover/templates/rbac-people.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: deletion-cutover-release-approver
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
rules:
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers, cutoversignoffs], verbs: [get, list, watch]}
  - {apiGroups: [deletioncutover.io], resources: [cutoversignoffs], verbs: [create]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers], verbs: [sign-release, sign-stopped, pause, resume, abort]}
---
# Source: deletion-cutover/templates/rbac-people.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: deletion-cutover-responder
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
rules:
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers, cutoversignoffs], verbs: [get, list, watch]}
  - {apiGroups: [deletioncutover.io], resources: [cutoversignoffs], verbs: [create]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers], verbs: [sign-stopped, pause, resume, abort]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers/scale], verbs: [get, update, patch]}
  # `fences` and `hold` run in a short-lived pod that has the workers' volume and login.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
---
# Source: deletion-cutover/templates/rbac-people.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: deletion-cutover-security-approver
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
rules:
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers, cutoversignoffs], verbs: [get, list, watch]}
  - {apiGroups: [deletioncutover.io], resources: [cutoversignoffs], verbs: [create]}
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers], verbs: [sign-security, sign-stopped, pause, resume, abort]}
---
# Source: deletion-cutover/templates/rbac-people.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: deletion-cutover-viewer
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
rules:
  - {apiGroups: [deletioncutover.io], resources: [deletioncutovers, cutoversignoffs], verbs: [get, list, watch]}
---
# Source: deletion-cutover/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: deletion-cutover-operator
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: deletion-cutover-operator}
subjects:
  - {kind: ServiceAccount, name: deletion-cutover, namespace: deletion-cutover-system}
---
# Source: deletion-cutover/templates/rbac-operator.yaml
# It reads its image from its own pod, because kustomize or a webhook may have changed the chart's.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: deletion-cutover-own-pod
  namespace: deletion-cutover-system
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
# Source: deletion-cutover/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deletion-cutover-own-pod
  namespace: deletion-cutover-system
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deletion-cutover-own-pod}
subjects:
  - {kind: ServiceAccount, name: deletion-cutover, namespace: deletion-cutover-system}
---
# Source: deletion-cutover/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deletion-cutover
  namespace: deletion-cutover-system
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: deletion-cutover
      app.kubernetes.io/instance: "deletion-cutover"
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: deletion-cutover
        app.kubernetes.io/name: deletion-cutover
    spec:
      serviceAccountName: deletion-cutover
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "deletion-cutover:0.2.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          command: [cutover, operator]
          args:
            - --all-namespaces
          env:
            # malloc keeps freed pages for each arena, and every cutover's thread lists pods.
            - {name: MALLOC_ARENA_MAX, value: "2"}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /health/live, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /health/live, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: metrics}
            timeoutSeconds: 5
---
# Source: deletion-cutover/templates/policy-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: deletion-cutover-guard
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: admission
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease"]
    resourceRules:
      - apiGroups: [deletioncutover.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [cutoversignoffs, deletioncutovers, deletioncutovers/status]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [limitranges]
  variables:
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    - {name: user, expression: request.userInfo.username}
    - name: isOperator
      expression: variables.user == 'system:serviceaccount:deletion-cutover-system:deletion-cutover'
    - {name: isStatus, expression: "request.?subResource.orValue('') == 'status'"}
    - name: isSigning
      expression: request.resource.resource == 'cutoversignoffs' && request.operation == 'CREATE'
    - name: verb
      expression: >-
        {'Release': 'sign-release', 'Security': 'sign-security', 'HostStopped': 'sign-stopped',
         'PodStopped': 'sign-stopped', 'Pause': 'pause', 'Resume': 'resume', 'Abort': 'abort',
         'HoldDesk': 'handle-holds'}[variables.new.spec.type]
    - name: isAuthoring
      expression: >-
        request.resource.resource == 'deletioncutovers' && !variables.isStatus &&
        (request.operation == 'CREATE' || variables.new.spec != variables.old.spec)
    - name: workloads
      expression: >-
        variables.isAuthoring ? variables.new.spec.oldWorkers.workloads.map(each, {
          'name': string(each.name),
          'kind': string(each.kind),
          'env': has(each.allowWithEnv) ? 'set' : '',
          'group': !has(each.apiVersion) ? '*' :
            each.apiVersion.contains('/') ? string(each.apiVersion.split('/')[0]) : ''}) : []
    - name: unknownWorkloads
      expression: >-
        variables.workloads.filter(each, !(
          each.kind == 'Deployment' && each.group in ['*', 'apps'] ||
          each.kind == 'StatefulSet' && each.group in ['*', 'apps'] ||
          each.kind == 'ReplicaSet' && each.group in ['*', 'apps'] ||
          each.kind == 'ReplicationController' && each.group in ['*', ''] ||
          each.kind == 'DaemonSet' && each.group in ['*', 'apps'] ||
          each.kind == 'CronJob' && each.group in ['*', 'batch'] ||
          each.kind == 'Job' && each.group in ['*', 'batch'] ||
          each.kind == 'Pod' && each.group in ['*', '']))
    - name: newStage
      expression: >-
        request.resource.resource != 'limitranges' || variables.new == null ? '' :
        variables.new.metadata.?labels[?'deletioncutover.io/lock'].orValue('')
    - name: newNotes
      expression: variables.new.metadata.?annotations.orValue({})
    - name: oldStage
      expression: >-
        request.resource.resource != 'limitranges' || variables.old == null ? '' :
        variables.old.metadata.?labels[?'deletioncutover.io/lock'].orValue('')
    - name: oldNotes
      expression: variables.old.metadata.?annotations.orValue({})
  validations:
    # Sign-offs. The CRD makes them immutable.
    - expression: "!variables.isSigning || variables.new.spec.signer == variables.user"
      reason: Forbidden
      messageExpression: >-
        'spec.signer must be the user who creates the sign-off: ' + variables.user
    - expression: >-
        !variables.isSigning ||
        authorizer.group('deletioncutover.io').resource('deletioncutovers')
          .namespace(request.namespace).name(variables.new.spec.cutoverName)
          .check(variables.verb).allowed()
      reason: Forbidden
      messageExpression: >-
        variables.user + ' lacks the verb ' + variables.verb + ' on deletioncutovers/' +
        variables.new.spec.cutoverName

    # The status holds the proofs of stop.
    - expression: "!variables.isStatus || variables.isOperator"
      reason: Forbidden
      message: only the operator writes a DeletionCutover's status

    # An author gets nothing from the operator that they could not do alone.
    - expression: >-
        !variables.isAuthoring || !has(variables.new.spec.database.secretKeyRef) ||
        authorizer.group('').resource('secrets').namespace(request.namespace)
          .name(variables.new.spec.database.secretKeyRef.name).check('get').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.database.secretKeyRef: ' + variables.user + ' cannot get Secret/' +
        variables.new.spec.database.secretKeyRef.name
    - expression: >-
        !variables.isAuthoring || !has(variables.new.spec.database.caSecretKeyRef) ||
        authorizer.group('').resource('secrets').namespace(request.namespace)
          .name(variables.new.spec.database.caSecretKeyRef.name).check('get').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.database.caSecretKeyRef: ' + variables.user + ' cannot get Secret/' +
        variables.new.spec.database.caSecretKeyRef.name
    - expression: >-
        !variables.isAuthoring || !has(variables.new.spec.database.migrationSecretKeyRef) ||
        authorizer.group('').resource('secrets').namespace(request.namespace)
          .name(variables.new.spec.database.migrationSecretKeyRef.name).check('get').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.database.migrationSecretKeyRef: ' + variables.user + ' cannot get Secret/' +
        variables.new.spec.database.migrationSecretKeyRef.name
    - expression: size(variables.unknownWorkloads) == 0
      reason: Invalid
      messageExpression: >-
        'spec.oldWorkers.workloads: the kind of ' + variables.unknownWorkloads[0].kind + '/' +
        variables.unknownWorkloads[0].name + ' is unknown. Check its kind and apiVersion. ' +
        'A custom kind with a scale subresource goes in the chart value extraWorkloadKinds.'
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'Deployment' && each.group in ['*', 'apps']) ||
        authorizer.group('apps').resource('deployments').subresource('scale')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: naming a Deployment needs the right to patch
        deployments/scale in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'Deployment' && each.env == 'set') ||
        authorizer.group('apps').resource('deployments')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: allowWithEnv on a Deployment needs the right to patch
        deployments in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'StatefulSet' && each.group in ['*', 'apps']) ||
        authorizer.group('apps').resource('statefulsets').subresource('scale')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: naming a StatefulSet needs the right to patch
        statefulsets/scale in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'StatefulSet' && each.env == 'set') ||
        authorizer.group('apps').resource('statefulsets')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: allowWithEnv on a StatefulSet needs the right to patch
        statefulsets in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'ReplicaSet' && each.group in ['*', 'apps']) ||
        authorizer.group('apps').resource('replicasets').subresource('scale')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: naming a ReplicaSet needs the right to patch
        replicasets/scale in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'ReplicaSet' && each.env == 'set') ||
        authorizer.group('apps').resource('replicasets')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: allowWithEnv on a ReplicaSet needs the right to patch
        replicasets in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'ReplicationController' && each.group in ['*', '']) ||
        authorizer.group('').resource('replicationcontrollers').subresource('scale')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: naming a ReplicationController needs the right to patch
        replicationcontrollers/scale in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'ReplicationController' && each.env == 'set') ||
        authorizer.group('').resource('replicationcontrollers')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: allowWithEnv on a ReplicationController needs the right to patch
        replicationcontrollers in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'DaemonSet' && each.group in ['*', 'apps']) ||
        authorizer.group('apps').resource('daemonsets').subresource('')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: naming a DaemonSet needs the right to patch
        daemonsets in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'CronJob' && each.group in ['*', 'batch']) ||
        authorizer.group('batch').resource('cronjobs').subresource('')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: naming a CronJob needs the right to patch
        cronjobs in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'Job' && each.group in ['*', 'batch']) ||
        authorizer.group('batch').resource('jobs').subresource('')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: naming a Job needs the right to patch
        jobs in this namespace
    - expression: >-
        !variables.workloads.exists(each, each.kind == 'Pod' && each.group in ['*', '']) ||
        authorizer.group('').resource('pods').subresource('')
          .namespace(request.namespace).check('delete').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: naming a Pod needs the right to delete
        pods in this namespace
    - expression: >-
        !variables.isAuthoring ||
        authorizer.group('apps').resource('deployments').namespace(request.namespace)
          .check('create').allowed()
      reason: Forbidden
      message: "spec.newWorkers: needs the right to create deployments in this namespace"

    # Locks. The operator's dry run expects this first message.
    - expression: variables.newStage in ['', 'held', 'gated']
      reason: Invalid
      message: a lock is either held or gated
    - expression: >-
        variables.oldStage == '' || request.operation != 'UPDATE' || variables.isOperator ||
        variables.newStage == variables.oldStage &&
        [variables.oldNotes, variables.newNotes].all(notes, notes.all(key,
          !key.matches('^(old|env)[.]deletioncutover[.]io/|^deletioncutover[.]io/claim$') ||
          variables.newNotes[?key] == variables.oldNotes[?key]))
      reason: Forbidden
      message: only the operator changes an old-worker lock
    - expression: >-
        variables.oldStage != 'gated' || request.operation != 'UPDATE' ||
        variables.newStage == 'gated' && variables.oldNotes.all(key,
          !key.startsWith('old.deletioncutover.io/') ||
          variables.newNotes[?key].orValue('') == variables.oldNotes[key])
      reason: Forbidden
      message: a gated lock stays gated and keeps its rules
    - expression: >-
        variables.oldStage == '' || request.operation != 'DELETE' ||
        has(namespaceObject.metadata.deletionTimestamp) ||
        (variables.isOperator ? variables.oldStage == 'held' :
          'deletioncutover.io/retired' in variables.oldNotes)
      reason: Forbidden
      message: >-
        deleting this lock would let old workers start. If that is meant, first annotate it with
        deletioncutover.io/retired=REASON
---
# Source: deletion-cutover/templates/policy-hold-desk.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: deletion-cutover-hold-desk
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec]}
  matchConditions:
    - name: handles-holds
      expression: >-
        authorizer.group('deletioncutover.io').resource('deletioncutovers')
          .namespace(request.namespace).check('handle-holds').allowed()
  validations:
    # Whoever may create pods can reach all that this would deny them.
    - expression: >-
        object.?command.orValue([]) ==
          ['python3', '-I', '-m', 'cutover_operator.desk', request.userInfo.username] ||
        authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: a hold manager enters pods only through kubectl cutover hold, verify and evidence
---
# Source: deletion-cutover/templates/policy-old-workers.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: deletion-cutover-old-workers
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: admission
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease"]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  # The API server prepares a pod anew for each lock and each kind of expression. This spares most
  # pods all but the first. It lets through only those that every rule's labels rule out.
  matchConditions:
    - name: may-be-locked-out
      expression: >-
        params.metadata.?annotations.orValue({}).exists(rule,
          rule.startsWith('old.deletioncutover.io/') &&
          params.metadata.annotations[rule].split('\n').map(line, line.split(' ')).all(term,
            size(term) == 1 || term[1] != 'In' ||
            object.metadata.?labels[?term[0]].orValue('') in term[2].split(',')))
  variables:
    - name: lock
      expression: params.metadata.?annotations.orValue({})
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
    - name: volumes
      expression: >-
        object.spec.?volumes.orValue([]).filter(volume, has(volume.persistentVolumeClaim) &&
          volume.persistentVolumeClaim.claimName == variables.lock['deletioncutover.io/claim'] &&
          !volume.persistentVolumeClaim.?readOnly.orValue(false)).map(volume, volume.name)
    - name: writers
      expression: >-
        variables.containers.filter(container, container.?volumeMounts.orValue([]).exists(mount,
          mount.name in variables.volumes && !mount.?readOnly.orValue(false)))
    # A rule is the workload's name, then one "key operator values" term a line. A last line
    # WritesClaim narrows it to pods that can write the volume.
    - name: matched
      expression: >-
        variables.lock.filter(rule, rule.startsWith('old.deletioncutover.io/') &&
          variables.lock[rule].split('\n').map(line, line.split(' ')).all(term,
            size(term) == 1 ? term[0] != 'WritesClaim' || size(variables.writers) > 0 :
            term[1] == 'Named' ? object.metadata.name == term[2] :
            !(term[0] in variables.labels) ? term[1] in ['NotIn', 'DoesNotExist'] :
            term[1] == 'In' ? variables.labels[term[0]] in term[2].split(',') :
            term[1] == 'NotIn' ? !(variables.labels[term[0]] in term[2].split(',')) :
            term[1] == 'ScheduledBy' ?
              variables.labels[term[0]].matches('^' + term[2].replace('.', '[.]') + '-[0-9]+$') :
            term[1] == 'Exists'))
    # `[value].all(name, ...)` names a value. A variable may be listed twice, and the last wins, so
    # every entry of that name must agree.
    - name: denied
      expression: >-
        variables.matched.filter(rule,
          ![variables.lock.map(key, key.startsWith(rule.replace('old.', 'env.') + '.'),
                               variables.lock[key])].all(wanted, size(wanted) > 0 &&
            [variables.containers.filter(container, wanted.all(pair,
              [container.?env.orValue([]).filter(env, pair.startsWith(env.name + '='))].all(given,
                size(given) > 0 && given.all(env,
                  !has(env.valueFrom) && pair == env.name + '=' + env.?value.orValue('')))))
            ].all(idle, size(idle) > 0 &&
              variables.writers.all(writer, idle.exists(each, each.name == writer.name)))))
  validations:
    - expression: size(variables.denied) == 0
      reason: Forbidden
      messageExpression: >-
        variables.denied.map(rule, variables.lock[rule].split('\n')[0] +
          ' is locked out by LimitRange/' + params.metadata.name +
          ': its pods could delete a held file.').join(' ') +
        (variables.denied.exists(rule, (rule.replace('old.', 'env.') + '.0') in variables.lock) ?
          ' They may start if every container that can write the volume sets the allowWithEnv variables.' :
          ' To stop deletion, use kubectl cutover pause.')
---
# Source: deletion-cutover/templates/policy-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: deletion-cutover-guard
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: admission
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  policyName: deletion-cutover-guard
  validationActions: [Deny]
---
# Source: deletion-cutover/templates/policy-hold-desk.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: deletion-cutover-hold-desk
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: operator
spec:
  policyName: deletion-cutover-hold-desk
  validationActions: [Deny]
---
# Source: deletion-cutover/templates/policy-old-workers.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: deletion-cutover-old-workers
  labels:
    app.kubernetes.io/name: deletion-cutover
    app.kubernetes.io/instance: "deletion-cutover"
    app.kubernetes.io/component: admission
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  policyName: deletion-cutover-old-workers
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions:
        - {key: deletioncutover.io/lock, operator: Exists}
