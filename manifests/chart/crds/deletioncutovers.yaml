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
