{{- /*
Denies the pods that a lock describes; cutover_operator/cluster/lock.py writes the locks. Each
watched namespace has a policy of its own, which survives an uninstall, so that no change of values
can revive an old worker. The policy itself names the namespace, because one that is broken denies
all that it matches, whatever its binding says.
*/ -}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $name := list $.Release.Name "old-workers" $namespace | compact | join "-" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  {{- include "cutover.keptMetadata" $ | nindent 2 }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    {{- include "cutover.inNamespaces" (list $namespace | compact) | nindent 4 }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  {{- include "cutover.keptMetadata" $ | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions:
        - {key: deletioncutover.io/lock, operator: Exists}
{{- end }}
