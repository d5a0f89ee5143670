{{- define "cutover.selector" -}}
app.kubernetes.io/name: deletion-cutover
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- /* Takes (list . extraLabels). */ -}}
{{- define "cutover.labelsWith" -}}
{{ merge (include "cutover.selector" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{- define "cutover.metadata" -}}
labels:
  {{- include "cutover.selector" . | nindent 2 }}
{{- end }}

{{- /* For what must go on protecting the cluster after an uninstall. */ -}}
{{- define "cutover.keptMetadata" -}}
labels:
  app.kubernetes.io/name: deletion-cutover
  app.kubernetes.io/instance: {{ .Release.Name | quote }}
  app.kubernetes.io/component: admission
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{- /* A broken policy denies all that it matches, so none matches Kubernetes' own namespaces. */ -}}
{{- define "cutover.inNamespaces" -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: {{ if . }}In{{ else }}NotIn{{ end }}
      values: {{ . | default (list "kube-system" "kube-public" "kube-node-lease") | toJson }}
{{- end }}

{{- /* Each kind of old workload, and the right that a person would need to stop it. */ -}}
{{- define "cutover.workloadKinds" -}}
- {group: apps, kind: Deployment, resource: deployments, subresource: scale, verb: patch}
- {group: apps, kind: StatefulSet, resource: statefulsets, subresource: scale, verb: patch}
- {group: apps, kind: ReplicaSet, resource: replicasets, subresource: scale, verb: patch}
- {group: "", kind: ReplicationController, resource: replicationcontrollers, subresource: scale, verb: patch}
- {group: apps, kind: DaemonSet, resource: daemonsets, subresource: "", verb: patch}
- {group: batch, kind: CronJob, resource: cronjobs, subresource: "", verb: patch}
- {group: batch, kind: Job, resource: jobs, subresource: "", verb: patch}
- {group: "", kind: Pod, resource: pods, subresource: "", verb: delete}
{{- range .Values.extraWorkloadKinds }}
- {{ merge (dict "subresource" "scale" "verb" "patch") . | toJson }}
{{- end }}
{{- end }}

{{- /* What the operator and the uninstall check share. */ -}}
{{- define "cutover.pod" -}}
serviceAccountName: {{ .Release.Name }}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "cutover.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- /* A tag of digits arrives as a float, which would print with an exponent. */ -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
{{ printf "%s:%v" .Values.image.repository $tag | quote }}
{{- end }}

{{- define "cutover.container" -}}
image: {{ include "cutover.image" . }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
