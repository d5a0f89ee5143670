{{- /*
Who may write sign-offs, cutovers, their status and locks. It is one policy so that one dry run
proves all of it live. It survives an uninstall, so that nothing is forged for a later install.
An authorizer check costs a third of what one expression may spend, hence one check in each.
*/ -}}
{{- $kinds := include "cutover.workloadKinds" . | fromYamlArray -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-guard
  {{- include "cutover.keptMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "cutover.inNamespaces" .Values.watchNamespaces | nindent 4 }}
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
      expression: variables.user == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}'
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
        {{- range $index, $_ := $kinds }}{{ if $index }} ||{{ end }}
          each.kind == '{{ .kind }}' && each.group in ['*', '{{ .group }}']
        {{- end }}))
    {{- range $name := list "new" "old" }}
    - name: {{ $name }}Stage
      expression: >-
        request.resource.resource != 'limitranges' || variables.{{ $name }} == null ? '' :
        variables.{{ $name }}.metadata.?labels[?'deletioncutover.io/lock'].orValue('')
    - name: {{ $name }}Notes
      expression: variables.{{ $name }}.metadata.?annotations.orValue({})
    {{- end }}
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
    {{- range list "secretKeyRef" "caSecretKeyRef" "migrationSecretKeyRef" }}
    - expression: >-
        !variables.isAuthoring || !has(variables.new.spec.database.{{ . }}) ||
        authorizer.group('').resource('secrets').namespace(request.namespace)
          .name(variables.new.spec.database.{{ . }}.name).check('get').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.database.{{ . }}: ' + variables.user + ' cannot get Secret/' +
        variables.new.spec.database.{{ . }}.name
    {{- end }}
    - expression: size(variables.unknownWorkloads) == 0
      reason: Invalid
      messageExpression: >-
        'spec.oldWorkers.workloads: the kind of ' + variables.unknownWorkloads[0].kind + '/' +
        variables.unknownWorkloads[0].name + ' is unknown. Check its kind and apiVersion. ' +
        'A custom kind with a scale subresource goes in the chart value extraWorkloadKinds.'
    {{- range $kinds }}
    - expression: >-
        !variables.workloads.exists(each, each.kind == '{{ .kind }}' && each.group in ['*', '{{ .group }}']) ||
        authorizer.group('{{ .group }}').resource('{{ .resource }}').subresource('{{ .subresource }}')
          .namespace(request.namespace).check('{{ .verb }}').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: naming a {{ .kind }} needs the right to {{ .verb }}
        {{ list .resource .subresource | compact | join "/" }} in this namespace
    {{- if and .subresource (has .group (list "" "apps")) }}
    - expression: >-
        !variables.workloads.exists(each, each.kind == '{{ .kind }}' && each.env == 'set') ||
        authorizer.group('{{ .group }}').resource('{{ .resource }}')
          .namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        spec.oldWorkers.workloads: allowWithEnv on a {{ .kind }} needs the right to patch
        {{ .resource }} in this namespace
    {{- end }}
    {{- end }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-guard
  {{- include "cutover.keptMetadata" . | nindent 2 }}
spec:
  policyName: {{ .Release.Name }}-guard
  validationActions: [Deny]
