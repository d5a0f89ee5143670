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
