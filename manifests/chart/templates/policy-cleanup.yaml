{{- /*
Deleting a namespace would take the operator's RoleBinding before the operator had released its
finalizers there, and the namespace would never go. The namespace controller retries what is denied.
*/ -}}
{{- if .Values.watchNamespaces -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-cleanup
  {{- include "cutover.metadata" . | nindent 2 }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: deletioncutover.io/v1alpha1, kind: DeletionCutover}
  matchConstraints:
    objectSelector:
      matchLabels:
        {{- include "cutover.selector" . | nindent 8 }}
    resourceRules:
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], operations: [DELETE], resources: [rolebindings]}
  validations:
    - expression: >-
        !has(namespaceObject.metadata.deletionTimestamp) ||
        !('deletioncutover.io/cleanup' in params.metadata.?finalizers.orValue([]))
      reason: Forbidden
      message: the deletion-cutover operator has yet to release its finalizers in this namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-cleanup
  {{- include "cutover.metadata" . | nindent 2 }}
spec:
  policyName: {{ .Release.Name }}-cleanup
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
