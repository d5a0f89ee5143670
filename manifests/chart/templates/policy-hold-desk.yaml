{{- /*
RBAC can only let a hold manager enter every pod of a namespace. This narrows that to one program,
run in their own name. It matches wherever the role could be bound, watched or not.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-hold-desk
  {{- include "cutover.metadata" . | nindent 2 }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-hold-desk
  {{- include "cutover.metadata" . | nindent 2 }}
spec:
  policyName: {{ .Release.Name }}-hold-desk
  validationActions: [Deny]
